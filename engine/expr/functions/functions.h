/* The tables of functions. A name may have several rows, of which the first that fits the arguments is used.
 */
#ifndef ENGINE_EXPR_FUNCTIONS_FUNCTIONS_H
#define ENGINE_EXPR_FUNCTIONS_FUNCTIONS_H

#include "engine/expr/compiler.h"

struct function {
    const char *name; /* NULL ends the table */

    /* A letter for each: int, float, string, bytes (y), time, json, or any. Those after a `?` may be left
     * out, and a final `*` lets the last repeat. */
    const char *parameters;
    spate_type result;
    struct method method;

    /* For a function that needs more than build_term. The arguments have the parameters' types. */
    struct term *(*build)(struct compiler *compiler, const struct function *function,
                          struct term_list arguments);
};

extern const struct function general_functions[], text_functions[], regexp_functions[], maths_functions[],
    time_functions[], json_functions[], random_functions[];

/* All of them, ended by NULL. */
extern const struct function *const function_tables[];

/* Reads an argument that must be a string constant. Without one it returns false, and `*instead` is what the
 * call comes to: null if the argument is null or not yet set, else NULL with the error set. */
bool constant_argument(struct compiler *compiler, const struct function *function,
                       const struct term *argument, spate_string *text, struct term **instead);

#endif
