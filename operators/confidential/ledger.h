/* A task's reading of the security punctuations on its board. Zero is an empty ledger. */
#ifndef OPERATORS_CONFIDENTIAL_LEDGER_H
#define OPERATORS_CONFIDENTIAL_LEDGER_H

#include "engine/crypto/punctuation.h"

struct ledger_index {
    struct ledger_slot *slots;
    size_t capacity, count;
};

struct ledger {
    struct punctuation **punctuations; /* in the board's order; each lasts as long as the ledger */
    size_t count;
    uint32_t notices_read;
    struct ledger_index origins, keys;
};

/* Puts a signed punctuation on the board, once however often it is posted. */
int ledger_post(spate_task *task, spate_string packed) MUST_CHECK;

/* Reads what is new on the board. The lookups do so by themselves before they give up. */
void ledger_update(struct ledger *ledger, const spate_task *task);
void ledger_fini(struct ledger *ledger);

/* The first punctuation with this origin, or NULL. All that have it agree in their det, ope and paillier
 * keys. */
const struct punctuation *ledger_origin(struct ledger *ledger, const spate_task *task, int64_t origin);

/* The field of the first punctuation that announces this key, or NULL. */
const Spate__Punctuation__Field *ledger_key(struct ledger *ledger, const spate_task *task, uint64_t key_id,
                                            const struct punctuation **punctuation);

#endif
