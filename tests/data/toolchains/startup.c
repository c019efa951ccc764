/* Stands for MinGW's start-up objects, which bring DWARF into a module whose own code has CodeView. */
int startup(void) { return 1; }
