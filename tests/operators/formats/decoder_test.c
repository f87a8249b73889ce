/* Properties of all formats. decode() also checks each input against random cuts and resumptions. */
#include <math.h>

#include "engine/base/random.h"
#include "engine/data/batch.h"
#include "operators/formats/encoder.h"
#include "operators/formats/scan.h"
#include "tests/support/decoding.h"

static void append_random(struct buffer *text, const char *const *pieces, uint32_t count, uint32_t length,
                          uint64_t *seed)
{
    while (length-- > 0)
        buffer_append_text(text, pieces[random_below(seed, count)]);
}

static void set_random_value(spate_column *column, uint32_t row, enum format format, uint64_t *seed)
{
    static const char *const pieces[] = {"a",  "word and word", " ",          ",",  ";",  "\t",  "\"",
                                         "\\", "\u00e9",        "\U0001f600", "\n", "\r", "\xff"};
    static const char *const documents[] = {"1", "\"\"", "\"a,b\"", "{\"a\": [true, \"\\\"\"]}"};
    uint64_t bits = random_next(seed);
    struct buffer text = {0};
    uint32_t usable = COUNT_OF(pieces) - (format == FORMAT_TEXT ? 3 : column->type == SPATE_STRING);
    if (column->type == SPATE_JSON)
        append_random(&text, documents, COUNT_OF(documents), 1, seed);
    else
        append_random(&text, pieces, usable, random_below(seed, bits % 16 ? 4 : 60), seed);

    if (format != FORMAT_TEXT && random_below(seed, 4) == 0)
        spate_column_set_null(column, row);
    else if (spate_type_has_text(column->type))
        spate_column_set_string(column, row, (spate_string){text.data, text.size});
    else if (column->type == SPATE_FLOAT)
        column->floats[row] = ldexp((double)(int64_t)bits, -(int)random_below(seed, 120));
    else if (column->type == SPATE_BOOL)
        column->bools[row] = bits % 2;
    else
        column->ints[row] = (int64_t)bits >> random_below(seed, 64);
    buffer_fini(&text);
}

static void assert_round_trip(const struct format_options *written, uint64_t seed)
{
    uint32_t rows = random_below(&seed, 100);
    spate_batch *batch = spate_batch_new_for(&written->fields, rows);
    struct buffer file = {0}, expected = {0};
    for (; batch->rows < rows; batch->rows++) {
        for (uint32_t i = 0; i < batch->width; i++)
            set_random_value(batch->columns[i], batch->rows, written->format, &seed);
        json_append_row(&expected, &written->fields, batch, batch->rows);
        buffer_append_byte(&expected, '\n');
    }
    encode_header(&file, written);
    encode_rows(&file, written, batch);
    struct format_options read = {.format = written->format, .fields = written->fields, .header = true};
    struct decoded result = decode(&read, string_of(buffer_text(&file)));
    ASSERT_THAT(strcmp(result.rows, buffer_text(&expected)) == 0, "%.500s\nwas read as\n%.500s%.500s%s",
                file.data, result.rows, result.rejected, result.failure);
    buffer_fini(&file);
    buffer_fini(&expected);
    spate_batch_unref(batch);
}

START_TEST(what_is_written_reads_back_the_same)
{
    static const char *const names[] = {"a", "b", "c d", "e,f", "g\"", "h"};
    for (uint64_t round = 0; round < 450; round++) {
        uint64_t seed = round;
        enum format format = round % 3;
        spate_field fields[COUNT_OF(names)];
        uint32_t count = format == FORMAT_TEXT ? 1 : 1 + random_below(&seed, COUNT_OF(names));
        for (uint32_t i = 0; i < count; i++)
            fields[i] = (spate_field){
                names[i], format == FORMAT_TEXT ? SPATE_STRING : random_below(&seed, TYPE_COUNT), NULL};
        const char *delimiter = count == 1 || round % 2 ? "," : "\t";
        assert_round_trip(
            &(struct format_options){
                .format = format, .fields = {count, fields}, .header = true, .delimiter = delimiter},
            seed);
    }
}
END_TEST

START_TEST(noise_gives_the_same_result_however_it_is_cut)
{
    static const char *const pieces[] = {"\n",
                                         "\n",
                                         "\r",
                                         "\r\n",
                                         ",",
                                         ",",
                                         "\"",
                                         "\"\"",
                                         " ",
                                         "1",
                                         "2.5",
                                         "\xff",
                                         "\u20ac",
                                         "{",
                                         "}",
                                         "{\"a\":",
                                         ",\"b\":",
                                         "\\",
                                         "\\u12",
                                         "[",
                                         "null",
                                         "x,1\n",
                                         "{\"a\":\"x\",\"b\":1}\n",
                                         "a long stretch without anything special"};
    spate_schema fields = FIELDS({"a", SPATE_STRING, NULL}, {"b", SPATE_FLOAT, NULL});
    for (uint64_t round = 0; round < 900; round++) {
        uint64_t seed = round;
        struct format_options options = {.format = round % 3, .fields = fields, .header = true};
        options.fields.count = options.format == FORMAT_TEXT ? 1 : 2;
        struct buffer text = {0};
        buffer_append_text(&text, round % 5 ? "a,b\n" : "");
        append_random(&text, pieces, COUNT_OF(pieces), random_below(&seed, 150), &seed);
        struct decoded result = decode(&options, string_of(buffer_text(&text)));
        ASSERT_THAT(utf8_valid_prefix(string_of(result.rows)) == strlen(result.rows), "round %d", (int)round);
        buffer_fini(&text);
    }
}
END_TEST

static struct decoded decode_with_long_row(enum format format, const char *before, size_t size,
                                           const char *after)
{
    struct buffer text = {0};
    buffer_append_text(&text, before);
    memset(buffer_reserve(&text, size), 'x', size);
    text.size += size;
    buffer_append_text(&text, after);
    struct format_options options = {
        .format = format, .fields = FIELDS({"v", SPATE_STRING, NULL}), .header = true};
    struct decoded result = decode_in_pieces(&options, (spate_string){text.data, text.size}, 1);
    buffer_fini(&text);
    return result;
}

START_TEST(a_row_over_the_limit_is_rejected_and_reading_goes_on)
{
    static const struct {
        enum format format;
        const char *before, *after;
    } cases[] = {{FORMAT_TEXT, "a\n", "\nb\n"},
                 {FORMAT_CSV, "v\r\na\r\n\"", "\r\nb\r\n"},
                 {FORMAT_JSONL, "{\"v\":\"a\"}\n{\"v\":\"", "\"}\n{\"v\":\"b\"}"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct decoded result = decode_with_long_row(
            cases[i].format, cases[i].before, DECODER_MAX_ROW_BYTES + (i % 2 ? 3 << 20 : 1), cases[i].after);
        ck_assert_str_eq(result.rows, "{\"v\":\"a\"}\n{\"v\":\"b\"}\n");
        ck_assert_ptr_nonnull(strstr(result.rejected, "longer than the limit of 16 MiB"));
    }
    struct decoded result = decode_with_long_row(FORMAT_TEXT, "\n", DECODER_MAX_ROW_BYTES, "\r\n");
    ck_assert_uint_eq(strlen(result.rows), DECODER_MAX_ROW_BYTES + 2 * strlen("{\"v\":\"\"}\n"));
}
END_TEST

START_TEST(the_vector_scan_agrees_with_the_portable_one)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char block[SCAN_BYTES], wanted = (char)random_next(&seed);
        uint32_t expected = 0;
        for (int i = 0; i < SCAN_BYTES; i++) {
            block[i] = (char)(wanted ^ (random_next(&seed) & 0x81));
            expected |= (uint32_t)(block[i] == wanted) << i;
        }
        ASSERT_THAT(scan_mask(block, wanted) == expected && scan_mask_portable(block, wanted) == expected,
                    "round %d", round);
    }
}
END_TEST

TEST_SUITE("decoder", what_is_written_reads_back_the_same, noise_gives_the_same_result_however_it_is_cut,
           a_row_over_the_limit_is_rejected_and_reading_goes_on, the_vector_scan_agrees_with_the_portable_one)
