#include "tests/support/decoding.h"

#include "engine/base/memory.h"
#include "engine/base/random.h"

static struct buffer rows, rejected, warnings;
static struct error failure;

static int note_rejection(void *context, uint64_t line, spate_string raw, const char *reason)
{
    (void)context;
    buffer_printf(&rejected, "%llu|%.*s|%s\n", (unsigned long long)line, (int)raw.size, raw.data, reason);
    return 0;
}

static void note_warning(void *context, uint64_t line, const char *message)
{
    (void)context;
    buffer_printf(&warnings, "%llu|%s\n", (unsigned long long)line, message);
}

/* The piece has an allocation of its own, so that the sanitizer sees any read beyond it. */
static enum decoder_result decode_piece(struct decoder *decoder, const struct format_options *options,
                                        spate_string piece, bool is_last, uint32_t most_rows)
{
    char *copy = memory_resize(NULL, MAX_OF(piece.size, 1), 1);
    memcpy(copy, piece.data, piece.size);
    spate_batch *batch;
    enum decoder_result result =
        decoder_decode(decoder, (spate_string){copy, piece.size}, is_last, most_rows, &batch, &failure);
    free(copy);
    if (result != DECODER_FAILED)
        failure.message[0] = '\0';
    ASSERT_THAT(!batch || batch->rows <= most_rows, "more rows than were asked for");
    for (uint32_t row = 0; batch && row < batch->rows; row++) {
        json_append_row(&rows, &options->fields, batch, row);
        buffer_append_byte(&rows, '\n');
    }
    spate_batch_unref(batch);
    return result;
}

struct decoded decode_in_pieces(const struct format_options *options, spate_string input, uint64_t seed)
{
    rows.size = rejected.size = warnings.size = 0;
    failure.message[0] = '\0';
    const struct decoder_listener listener = {.reject = note_rejection, .warn = note_warning};
    struct decoder_position position = {0};
    struct decoder *decoder = decoder_new(options, &position, listener);
    bool cuts = seed != 0;
    uint32_t most_bytes = (uint32_t)(input.size / 16 + 1 + seed % 4 * 2);
    size_t arrived = cuts ? 0 : input.size;
    for (enum decoder_result result = DECODER_MORE; result == DECODER_MORE || result == DECODER_HUNGRY;) {
        ASSERT_THAT(result == DECODER_MORE || arrived <= input.size, "hungry after the last bytes");
        if (result == DECODER_HUNGRY || !cuts)
            arrived += 1 + random_below(&seed, most_bytes);
        /* A new decoder may read much again, and must be left to catch up. */
        if (cuts && decoder_wanted_offset(decoder) >= position.offset && random_below(&seed, 4) == 0) {
            decoder_free(decoder);
            decoder = decoder_new(options, &position, listener);
        }
        size_t offset = decoder_wanted_offset(decoder);
        spate_string piece = {input.data + offset, MIN_OF(arrived, input.size) - offset};
        uint32_t most_rows = cuts ? 1 + random_below(&seed, 20) : SPATE_BATCH_ROWS;
        result = decode_piece(decoder, options, piece, arrived > input.size, most_rows);
    }
    decoder_free(decoder);
    return (struct decoded){buffer_text(&rows), buffer_text(&rejected), buffer_text(&warnings),
                            failure.message};
}

static char *outcome(struct decoded decoded)
{
    return string_format("%s%s%s", decoded.rows, decoded.rejected, decoded.failure);
}

struct decoded decode(const struct format_options *options, spate_string input)
{
    static uint64_t seed;
    char *whole = outcome(decode_in_pieces(options, input, 0));
    for (int round = 0; round < 4; round++) {
        char *cut = outcome(decode_in_pieces(options, input, ++seed));
        ASSERT_THAT(strcmp(whole, cut) == 0, "seed %d gave\n%.900s\nand not\n%.900s", (int)seed, cut, whole);
        free(cut);
    }
    free(whole);
    return decode_in_pieces(options, input, 0);
}
