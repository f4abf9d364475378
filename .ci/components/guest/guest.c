/* Prints the one thing that its argument names, so that a launcher that loses it is found out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int print_line(FILE *file) {
    char line[64];
    return file && fgets(line, sizeof line, file) && fputs(line, stdout) >= 0 ? 0 : 1;
}

int main(int argc, char **argv) {
    if (argc < 2)
        return 1;
    if (strcmp(argv[1], "stdin") == 0)
        return print_line(stdin);
    if (strcmp(argv[1], "file") == 0)
        return print_line(fopen("data/line.txt", "r"));
    if (strcmp(argv[1], "variable") == 0)
        return !getenv("LINE") || getenv("HOME") || puts(getenv("LINE")) < 0;
    /* The host's own files must be out of reach. */
    return fopen("/etc/passwd", "r") || argc != 3 || puts(argv[2]) < 0;
}
