/* What the libFuzzer targets share. Each NAME.c defines fuzz_one, and has its seeds in seeds/NAME/. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "operators/formats/format.h"

void fuzz_one(spate_string input);

#define REQUIRE(condition, ...)     \
    do {                            \
        if (!(condition))           \
            fuzz_fail(__VA_ARGS__); \
    } while (0)

_Noreturn void fuzz_fail(const char *format, ...) PRINTF_LIKE(1);

/* Takes a byte off the input, by which it chooses options. 0 if it is empty. */
unsigned take_choice(spate_string *input);

/* Fields of every type, or a few of them, and the options for spelling values. Takes one choice. */
struct format_options choose_options(enum format format, spate_string *input);

/* Requires that the rows are sound, and that cutting the input and resuming change nothing. */
void fuzz_decoder(const struct format_options *options, spate_string input);

#endif
