// Moves the line of one file into another, which it cannot do twice in one folder.
#include <stdio.h>

int main(int count, char **arguments) {
    char line[100];
    FILE *from = count == 3 ? fopen(arguments[1], "r") : NULL;
    FILE *to = from ? fopen(arguments[2], "w") : NULL;
    if (!to || !fgets(line, sizeof line, from) || fputs(line, to) < 0 || fclose(to)) {
        return 1;
    }
    printf("%s to %s: %s", arguments[1], arguments[2], line);
    return remove(arguments[1]) != 0;
}
