profcore_unit_test(ring SOURCES ring.c LINK core-events)
profcore_unit_test(spaces SOURCES spaces.c LINK core-window)
