/* What can be asked for by name: a stream such as /runner/ana, or a call such as distance(/runner/ana, 0, 9).
 * A call with * among its arguments is a stream, whose element n is the call with n in that place. */
#ifndef ENGINE_NAMED_FORMULA_H
#define ENGINE_NAMED_FORMULA_H

#include "engine/base/memory.h"
#include "engine/ndn/name.h"

enum {
    FORMULA_MAX_BYTES = 1024,
    FORMULA_MAX_DEPTH = 16,
    FORMULA_MAX_ARGUMENTS = 32,
};

#define MAX_SEQUENCE ((UINT64_C(1) << 53) - 1) /* so that every JSON reader keeps it exact */

enum formula_kind {
    FORMULA_VALUE, /* the text is JSON */
    FORMULA_NAME,  /* the text is a stream's canonical URI */
    FORMULA_CALL,  /* the text is a built-in's name, or a published function's canonical URI */
    FORMULA_HOLE,
};

enum builtin_function {
    BUILTIN_ORIGIN,
    BUILTIN_DISTANCE,
    BUILTIN_AVERAGE,
    BUILTIN_TOGETHER,
    BUILTIN_NONE,
};

struct formula {
    enum formula_kind kind;
    const char *text;
    enum builtin_function builtin; /* of a call */
    uint32_t count;
    struct formula *arguments;
};

/* `_` stands for `prefix`, a canonical URI that may be NULL. Errors are ERROR_INVALID. */
int formula_parse(spate_string text, const char *prefix, struct arena *arena, struct formula *formula,
                  struct error *error) MUST_CHECK;

/* Appends the one text that equal formulas share. */
void formula_print(const struct formula *formula, struct buffer *text);

/* Appends its NDN name: that of its first stream or else of its function, then for a call the text and NFN.
 */
void formula_append_name(const struct formula *formula, struct buffer *name);

bool formula_is_stream(const struct formula *formula);

/* A call of a published function gets a last argument * if it has none. Anything else must be a stream. */
int formula_make_stream(struct formula *formula, struct arena *arena, struct error *error) MUST_CHECK;

/* The call that gives this element of a computed stream. */
struct formula formula_element(const struct formula *stream, uint64_t number, struct arena *arena);

/* The leftmost named stream in it, or NULL. */
const struct formula *formula_first_stream(const struct formula *formula);

bool formula_runs_published_code(const struct formula *formula);

/* Whether it is a whole number that can be an element's. */
bool formula_sequence(const struct formula *formula, uint64_t *number) MUST_CHECK;

/* Checks the values that a built-in is given, as far as they are known. */
int formula_check_arguments(const struct formula *call, struct error *error) MUST_CHECK;

/* BUILTIN_NONE if there is none of this name. */
enum builtin_function builtin_function_named(const char *name);

#endif
