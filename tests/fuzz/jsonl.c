/* One byte chooses the options, and the rest is the file. */
#include "tests/fuzz/fuzz.h"

void fuzz_one(spate_string input)
{
    struct format_options options = choose_options(FORMAT_JSONL, &input);
    fuzz_decoder(&options, input);
}
