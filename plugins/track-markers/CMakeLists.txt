profcore_plugin(track-markers LINK importing)
