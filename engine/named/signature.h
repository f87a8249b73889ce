/* The arguments of the built-in functions. Private to this folder. */
#ifndef ENGINE_NAMED_SIGNATURE_H
#define ENGINE_NAMED_SIGNATURE_H

#include "engine/named/formula.h"

/* Finds the call's function, fills in the * that may be left out, and checks the arguments. */
int signature_settle(struct formula *call, struct arena *arena, struct error *error) MUST_CHECK;

/* Whether its last argument is a * that goes without saying. */
bool signature_implies_hole(const struct formula *call);

#endif
