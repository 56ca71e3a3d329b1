profcore_plugin(locate-http NEEDS curl LINK http symstore dep::zlib)
