#include "engine/base/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_COMPARED_BYTES = 64
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_size = strnlen(a, MAX_COMPARED_BYTES), b_size = strnlen(b, MAX_COMPARED_BYTES);
    uint8_t cost[MAX_COMPARED_BYTES + 1][MAX_COMPARED_BYTES + 1] = {{0}};
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = MIN_OF(cost[i - 1][j], cost[i][j - 1]) + 1;
            int replaced = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
            best = MIN_OF(best, replaced);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                best = MIN_OF(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_size][b_size];
}

static void list_name(struct suggestion *suggestion, const char *name)
{
    static const char more[] = ", ...";
    size_t used = strlen(suggestion->offered), room = sizeof suggestion->offered - used;
    if (strstr(suggestion->offered, more))
        return;
    if (strlen(name) + 2 + sizeof more <= room)
        snprintf(suggestion->offered + used, room, "%s%s", used ? ", " : "", name);
    else
        snprintf(suggestion->offered + used, room, "%s", more);
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    size_t distance = edit_distance(suggestion->typed, name);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
    list_name(suggestion, name);
}

void suggestion_append(const struct suggestion *suggestion, struct error *error)
{
    if (!suggestion->nearest)
        return;
    if (suggestion->distance <= (strlen(suggestion->typed) + 2) / 3)
        error_append(error, "; did you mean '%s'?", suggestion->nearest);
    else
        error_append(error, "; the nearest is '%s', of: %s", suggestion->nearest, suggestion->offered);
}
