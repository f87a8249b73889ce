/* The operators that a topology can `use` by name. */
#ifndef OPERATORS_BUILTINS_H
#define OPERATORS_BUILTINS_H

#include <spate.h>

/* Ended by NULL. */
extern const spate_operator *const builtin_operators[];

#endif
