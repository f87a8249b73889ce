#include "operators/split/words.h"

#include "engine/base/random.h"
#include "tests/support/suite.h"

static bool is_space(char byte)
{
    return byte != 0 && strchr(" \t\n\v\f\r", byte);
}

START_TEST(both_masks_know_every_byte_in_every_place)
{
    char block[WORD_BLOCK_BYTES];
    for (int first = 0; first < 256; first++) {
        uint64_t expected = 0;
        for (int i = 0; i < WORD_BLOCK_BYTES; i++) {
            block[i] = (char)(first + i * 23);
            expected |= (uint64_t)is_space(block[i]) << i;
        }
        ASSERT_THAT(white_space_mask(block) == expected, "from byte %d", first);
        ASSERT_THAT(white_space_mask_portable(block) == expected, "portable, from byte %d", first);
    }
}
END_TEST

static spate_column *random_column(uint64_t *random, uint32_t rows)
{
    static const uint32_t row_sizes[] = {2, 2, 9, 65, 300}, space_odds[] = {1, 2, 6, 100, 100000};
    static char text[3 * WORD_CHUNK_BYTES];
    uint32_t row_size = rows < 5 ? sizeof text : row_sizes[random_below(random, COUNT_OF(row_sizes))];
    uint32_t odds = space_odds[random_below(random, COUNT_OF(space_odds))];
    spate_column *column = spate_column_new(SPATE_BYTES, rows);
    for (uint32_t row = 0; row < rows; row++) {
        size_t size = random_below(random, row_size);
        if (rows < 5 && random_below(random, 2))
            size -= size % WORD_CHUNK_BYTES;
        for (size_t i = 0; i < size; i++)
            text[i] = random_below(random, odds) ? 'x' : ' ';
        spate_column_set_string(column, row, (spate_string){text, size});
    }
    memset(column->text + column->offsets[rows], 'x', SPATE_PADDING);
    return column;
}

static void check_words(const spate_column *column, uint32_t rows, int seed)
{
    static struct word_scanner scanner;
    word_scanner_init(&scanner, column, rows);
    uint32_t next = 0;
    for (uint32_t row = 0; row < rows; row++) {
        uint32_t row_end = column->offsets[row + 1];
        for (uint32_t start = column->offsets[row], end; start < row_end; start = end + 1) {
            for (end = start; end < row_end && !is_space(column->text[end]);)
                end++;
            if (end == start)
                continue;
            for (; next == scanner.count; next = 0)
                ASSERT_THAT(word_scanner_step(&scanner), "seed %d: the word at %u is missing", seed, start);
            ASSERT_THAT(scanner.starts[next] == start && scanner.ends[next] == end, "seed %d: at %u", seed,
                        start);
            next++;
        }
    }
    ASSERT_THAT(next == scanner.count, "seed %d: too many words", seed);
    while (word_scanner_step(&scanner))
        ASSERT_THAT(scanner.count == 0, "seed %d: too many words", seed);
}

START_TEST(the_scanner_finds_what_a_plain_loop_does)
{
    for (int seed = 0; seed < 600; seed++) {
        uint64_t random = (uint64_t)seed;
        uint32_t rows = random_below(&random, seed % 2 ? 5 : SPATE_BATCH_ROWS);
        spate_column *column = random_column(&random, rows);
        check_words(column, rows, seed);
        spate_column_unref(column);
    }
}
END_TEST

TEST_SUITE("words", both_masks_know_every_byte_in_every_place, the_scanner_finds_what_a_plain_loop_does)
