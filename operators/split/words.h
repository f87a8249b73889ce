/* Finds the words of a whole column: the runs of bytes that are not ASCII white space and lie in one row. It
 * works on masks of 64 bytes, so no branch depends on the length of a word or of a row. */
#ifndef OPERATORS_SPLIT_WORDS_H
#define OPERATORS_SPLIT_WORDS_H

#include <spate.h>

enum {
    WORD_BLOCK_BYTES = 64,
    WORD_CHUNK_BYTES = 4096,
};

struct word_scanner {
    /* What the latest step found: word i is [starts[i], ends[i]) of the column's text. */
    uint32_t count;
    uint32_t starts[WORD_CHUNK_BYTES + WORD_BLOCK_BYTES];
    uint32_t ends[WORD_CHUNK_BYTES + WORD_BLOCK_BYTES];

    const spate_column *column;
    uint32_t rows;
    uint32_t next_row;
    size_t position;
    bool is_in_word; /* one that began in an earlier step, at starts[count] */
};

void word_scanner_init(struct word_scanner *scanner, const spate_column *column, uint32_t rows);

/* Finds the words that end in the next chunk, of which there may be none; false after the last chunk. */
bool word_scanner_step(struct word_scanner *scanner);

/* Bit i is set if block[i] is a space, or one of \t \n \v \f \r. */
uint64_t white_space_mask(const char block[WORD_BLOCK_BYTES]);
uint64_t white_space_mask_portable(const char block[WORD_BLOCK_BYTES]);

#endif
