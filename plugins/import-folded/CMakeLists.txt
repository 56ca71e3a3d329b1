profcore_plugin(import-folded LINK importing)
