#include "operators/confidential/ledger.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/base/memory.h"
#include "engine/operator/board.h"

struct ledger_slot {
    uint64_t id; /* a hash already */
    const struct punctuation *punctuation;
};

static struct ledger_slot *slot_for(const struct ledger_index *index, uint64_t id)
{
    size_t at = id & (index->capacity - 1);
    while (index->slots[at].punctuation && index->slots[at].id != id)
        at = (at + 1) & (index->capacity - 1);
    return &index->slots[at];
}

static void index_add(struct ledger_index *index, uint64_t id, const struct punctuation *punctuation)
{
    if (2 * index->count >= index->capacity) {
        struct ledger_index larger = {.capacity = MAX_OF(2 * index->capacity, 16), .count = index->count};
        larger.slots = memory_new(larger.capacity, sizeof *larger.slots);
        for (size_t i = 0; i < index->capacity; i++) {
            if (index->slots[i].punctuation)
                *slot_for(&larger, index->slots[i].id) = index->slots[i];
        }
        free(index->slots);
        *index = larger;
    }
    struct ledger_slot *slot = slot_for(index, id);
    if (!slot->punctuation) {
        *slot = (struct ledger_slot){id, punctuation};
        index->count++;
    }
}

int ledger_post(spate_task *task, spate_string packed)
{
    uint64_t digest[2];
    derive_secret(packed, &(const char *){"name"}, 1, (uint8_t *)digest, sizeof digest);
    char name[2 * sizeof digest + 1];
    snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64, digest[0], digest[1]);
    return board_post(task, &(struct notice){NOTICE_PUNCTUATION, name, packed});
}

void ledger_update(struct ledger *ledger, const spate_task *task)
{
    for (uint32_t count = board_count(task); ledger->notices_read < count; ledger->notices_read++) {
        const struct notice *notice = board_at(task, ledger->notices_read);
        struct punctuation opened;
        if (notice->kind != NOTICE_PUNCTUATION || punctuation_open(notice->content, &opened, NULL) != 0)
            continue;
        struct punctuation *kept = memory_new(1, sizeof *kept);
        *kept = opened;
        *ARRAY_PUSH(ledger->punctuations, ledger->count) = kept;
        index_add(&ledger->origins, (uint64_t)kept->origin, kept);
        for (size_t i = 0; i < kept->content->n_fields; i++)
            index_add(&ledger->keys, kept->content->fields[i]->key_id, kept);
    }
}

void ledger_fini(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->count; i++) {
        punctuation_fini(ledger->punctuations[i]);
        free(ledger->punctuations[i]);
    }
    free(ledger->punctuations);
    free(ledger->origins.slots);
    free(ledger->keys.slots);
    *ledger = (struct ledger){0};
}

static const struct punctuation *look_up(struct ledger *ledger, const spate_task *task,
                                         const struct ledger_index *index, uint64_t id)
{
    if (index->count == 0 || !slot_for(index, id)->punctuation)
        ledger_update(ledger, task);
    return index->count ? slot_for(index, id)->punctuation : NULL;
}

const struct punctuation *ledger_origin(struct ledger *ledger, const spate_task *task, int64_t origin)
{
    return look_up(ledger, task, &ledger->origins, (uint64_t)origin);
}

const Spate__Punctuation__Field *ledger_key(struct ledger *ledger, const spate_task *task, uint64_t key_id,
                                            const struct punctuation **punctuation)
{
    const struct punctuation *found = *punctuation = look_up(ledger, task, &ledger->keys, key_id);
    for (size_t i = 0; found && i < found->content->n_fields; i++) {
        if (found->content->fields[i]->key_id == key_id)
            return found->content->fields[i];
    }
    return NULL;
}
