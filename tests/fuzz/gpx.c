/* The input is the file. */
#include "operators/formats/gpx/point.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(spate_string input)
{
    fuzz_decoder(&(struct format_options){.format = FORMAT_GPX, .fields = gpx_schema}, input);
}
