profcore_plugin(import-dtrace LINK importing)
