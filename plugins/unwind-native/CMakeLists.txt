profcore_plugin(unwind-native LINK unwind)
