/* Two bytes choose the options, and the rest is the file. */
#include "tests/fuzz/fuzz.h"

void fuzz_one(spate_string input)
{
    static const char *const delimiters[] = {NULL, ";", "\t", " "};
    struct format_options options = choose_options(FORMAT_CSV, &input);
    unsigned choice = take_choice(&input);
    options.delimiter = delimiters[choice & 3];
    options.header = !(choice & 4);
    options.quotes = choice & 8 ? QUOTING_NONE : QUOTING_DOUBLE;
    options.skip_empty = choice & 16;
    fuzz_decoder(&options, input);
}
