profcore_plugin(locate-local LINK symstore)
