/* The input is read as it is. As no mutation passes a checksum, what follows its first line is then wrapped
 * as the content of a sound line of each kind. */
#include "operators/formats/sealed/line.h"
#include "tests/fuzz/fuzz.h"

static void append_line(struct buffer *file, const char *word, spate_string bytes)
{
    struct buffer content = {0};
    buffer_append(&content, bytes.data, bytes.size);
    sealed_line_append(file, word, &content);
    buffer_fini(&content);
}

void fuzz_one(spate_string input)
{
    struct format_options options = choose_options(FORMAT_SEALED, &input);
    fuzz_decoder(&options, input);
    const char *line_end = memchr(input.data, '\n', input.size);
    if (!line_end)
        return;
    struct buffer file = {0};
    buffer_append(&file, input.data, (size_t)(line_end + 1 - input.data));
    spate_string content = {line_end + 1, input.size - file.size};
    append_line(&file, SEALED_PUNCTUATION, content);
    append_line(&file, SEALED_ROWS, content);
    fuzz_decoder(&options, spate_bytes(file.data, file.size));
    buffer_fini(&file);
}
