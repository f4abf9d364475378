/* Owns the cost of starting and ending a process that does nothing but show that it ran. */
#include <unistd.h>

int main(void) { return write(STDOUT_FILENO, "started\n", 8) != 8; }
