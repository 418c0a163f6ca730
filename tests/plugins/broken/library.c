/* A shared library that is no plugin. */
__attribute__((visibility("default"))) const char library_name[] = "not a plugin";
