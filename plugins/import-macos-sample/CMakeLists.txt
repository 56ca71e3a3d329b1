profcore_plugin(import-macos-sample LINK importing)
