if(WIN32)
  return()
endif()
profcore_find(curses curses.h ncursesw ncurses OPTIONAL)
profcore_find(terminfo term.h tinfow tinfo OPTIONAL) # where it is not part of ncurses
if(TARGET dep::curses)
  profcore_plugin(output-top LINK calltree dep::curses $<TARGET_NAME_IF_EXISTS:dep::terminfo>)
endif()
