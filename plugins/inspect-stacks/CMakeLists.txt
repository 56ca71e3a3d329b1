profcore_plugin(inspect-stacks LINK calltree)
