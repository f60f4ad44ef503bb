/* A library that a test loads and unloads again. */
int plugin_answer(void) { return 42; }
