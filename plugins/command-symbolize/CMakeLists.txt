profcore_plugin(command-symbolize LINK objfile)
