/* Decrypting a batch: what the consumer may not open becomes null, and what it cannot trust is rejected. */
#ifndef OPERATORS_CONFIDENTIAL_OPENING_H
#define OPERATORS_CONFIDENTIAL_OPENING_H

#include "operators/confidential/consumer.h"
#include "operators/confidential/decrypt_options.h"

enum row_fate {
    ROW_GOOD,
    ROW_UNTRUSTED,
    ROW_DAMAGED,
};

/* It is large: keep it on the heap. Zero is empty. */
struct opener {
    /* Of the last batch. */
    const spate_batch *sealed;
    spate_batch *opened; /* with the fields of the options' `opened` */
    uint8_t fates[SPATE_BATCH_ROWS];
    uint32_t rejected_count;

    uint8_t outcomes[SPATE_BATCH_ROWS], decimals[SPATE_BATCH_ROWS];
    struct opened_sum sums[SPATE_BATCH_ROWS];
    bool has_warned[SPATE_MAX_FIELDS];
};

/* After consumer_update. */
int opener_open(spate_task *task, struct opener *opener, struct consumer *consumer,
                const spate_batch *batch) MUST_CHECK;

/* Lets go of the plaintext. */
void opener_release(struct opener *opener);

/* For a row that is good. */
static inline bool opener_denied(const struct opener *opener, uint32_t field, uint32_t row)
{
    return spate_column_is_null(opener->opened->columns[field], row) &&
           !spate_column_is_null(opener->sealed->columns[field], row);
}

#endif
