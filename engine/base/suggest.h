/* Finds the valid name that a mistyped one was probably meant to be. */
#ifndef ENGINE_BASE_SUGGEST_H
#define ENGINE_BASE_SUGGEST_H

#include "engine/base/error.h"

/* Set `typed`, zero the rest, and offer each valid name. The names must outlive it. */
struct suggestion {
    const char *typed;
    const char *nearest;
    size_t distance;
    char offered[256]; /* the first names, joined by commas */
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

/* Appends "; did you mean 'x'?" if a name is near, else the nearest and a list of the valid ones. */
void suggestion_append(const struct suggestion *suggestion, struct error *error);

#endif
