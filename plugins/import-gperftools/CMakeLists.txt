profcore_plugin(import-gperftools LINK importing)
