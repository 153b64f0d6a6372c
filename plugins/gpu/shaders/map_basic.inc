// map without the elementary functions, which take a driver longer to compile than all the rest.

#if FLOATING
FN T Elementary(int op, T a, T b) { return a; }
#endif
