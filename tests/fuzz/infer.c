/* One byte chooses the format, and the rest is the sample. */
#include "operators/formats/infer/infer.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(spate_string input)
{
    unsigned choice = take_choice(&input);
    struct inference inference = {.options.format = (int)(choice & 3) - 1, .header = INFER_UNDECIDED};
    struct error error = {0};
    if (infer_options(&inference, (struct sample){input, !(choice & 4)}, &error) != 0)
        REQUIRE(error.message[0], "it failed without a reason");
    const spate_schema *schema = &inference.options.fields;
    for (uint32_t i = 0; i < schema->count; i++) {
        const char *name = schema->fields[i].name;
        REQUIRE(*name && spate_schema_find(schema, name) == (int)i, "the name '%s' cannot be used", name);
    }
    inference_fini(&inference);
}
