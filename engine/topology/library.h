/* Looks into an operator library without running it. */
#ifndef ENGINE_TOPOLOGY_LIBRARY_H
#define ENGINE_TOPOLOGY_LIBRARY_H

#include "engine/base/error.h"
#include "engine/base/memory.h"

#define LIBRARY_SYMBOL_PREFIX "spate_operator_"

/* Gives the names of the operators in the library, sorted and ended by NULL. It refuses a file that is not a
 * whole shared library for this processor: dlopen would crash on one that is cut short, and say of a foreign
 * one that it does not exist. Errors are ERROR_INVALID. */
int library_list(const char *path, struct arena *arena, const char ***names, struct error *error) MUST_CHECK;

#endif
