if(WIN32)
  return()
endif()
profcore_find(curses curses.h ncursesw ncurses OPTIONAL)
profcore_find(terminfo term.h tinfow tinfo OPTIONAL) # where it is not part of ncurses
profcore_plugin(output-top NEEDS curses LINK calltree $<TARGET_NAME_IF_EXISTS:dep::terminfo>)
