profcore_plugin(import-heap-text LINK importing m)
