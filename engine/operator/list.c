/* Lists in keyed state. A list's block holds a header, then its items in order, each after its size.
 * Where items expire, each is followed by its stamp, and the oldest are at the front. */
#include "engine/operator/instance.h"

struct list_header {
    uint32_t count;
    uint32_t begin, end; /* of the items, within the block */
    uint32_t unused;
};

enum {
    ITEM_HEADER_BYTES = 8 /* so that items are aligned */
};

static size_t item_bytes(const spate_task *task, size_t size)
{
    return ITEM_HEADER_BYTES + ROUND_UP(size, 8) + task->state.expiry.stamp_bytes;
}

static struct list_header stored_header(spate_task *task, spate_string block)
{
    struct list_header header = {.begin = sizeof header, .end = sizeof header};
    if (block.size == 0)
        return header;
    memcpy(&header, block.data, MIN_OF(block.size, sizeof header));
    if (header.begin >= sizeof header && header.begin <= header.end && header.end <= block.size)
        return header;
    spate_give_up(task, "a spate_list is not that of the current key");
    return (struct list_header){.begin = sizeof header, .end = sizeof header};
}

static int write_header(spate_task *task, const spate_list *list, struct list_header header)
{
    void *stored = spate_block_write(task, list->block, 0, sizeof header);
    if (stored)
        memcpy(stored, &header, sizeof header);
    return stored ? SPATE_OK : SPATE_FAILED;
}

static bool item_at(const spate_task *task, spate_string block, const struct list_header *header, uint32_t at,
                    spate_string *item)
{
    uint32_t size;
    if (at < header->begin || at >= header->end || header->end - at < ITEM_HEADER_BYTES)
        return false;
    memcpy(&size, block.data + at, sizeof size);
    *item = (spate_string){block.data + at + ITEM_HEADER_BYTES, size};
    return item_bytes(task, size) <= header->end - at;
}

static __attribute__((noinline)) void skip_expired(spate_task *task, const spate_list *list,
                                                   spate_string block, struct list_header *header)
{
    uint32_t count = header->count;
    for (spate_string item; item_at(task, block, header, header->begin, &item) &&
                            expiry_stamp_is_over(task, item.data + ROUND_UP(item.size, 8));
         header->count--)
        header->begin += (uint32_t)item_bytes(task, item.size);
    if (header->count != count)
        write_header(task, list, *header);
}

static inline struct list_header header_of(spate_task *task, const spate_list *list, spate_string block)
{
    struct list_header header = stored_header(task, block);
    if (UNLIKELY(task->state.expiry.stamp_bytes))
        skip_expired(task, list, block, &header);
    return header;
}

/* Empty after misuse. */
static spate_string block_of(spate_task *task, const spate_list *list)
{
    return spate_block_read(task, member_has_argument(task, list, "a spate_list") ? list->block : 0);
}

/* Moves the items to the front, and leaves room for `extra` bytes and half as much again. */
static int make_room(spate_task *task, spate_list *list, struct list_header *header, size_t extra)
{
    size_t used = header->end - header->begin;
    if (header->begin > sizeof *header) {
        char *bytes = spate_block_write(task, list->block, sizeof *header, header->end - sizeof *header);
        if (!bytes)
            return SPATE_FAILED;
        memmove(bytes, bytes + header->begin - sizeof *header, used);
    }
    header->begin = sizeof *header;
    header->end = (uint32_t)(sizeof *header + used);
    return spate_block_resize(task, &list->block, sizeof *header + used + used / 2 + extra);
}

static void *add(spate_task *task, spate_list *list, size_t size)
{
    spate_string block = block_of(task, list);
    struct list_header header = header_of(task, list, block);
    size_t extra = item_bytes(task, MIN_OF(size, SIZE_MAX / 2));
    size_t stamp_bytes = task->state.expiry.stamp_bytes;
    if (!list || (header.end + extra > block.size && make_room(task, list, &header, extra)) ||
        (stamp_bytes && expiry_note_collection(task, list->block, COLLECTION_LIST)))
        return NULL;
    uint32_t at = header.end;
    header.count++;
    header.end += (uint32_t)extra;
    char *stored = write_header(task, list, header) ? NULL : spate_block_write(task, list->block, at, extra);
    if (!stored)
        return NULL;
    memset(stored, 0, extra);
    memcpy(stored, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
    if (stamp_bytes)
        memcpy(stored + extra - stamp_bytes, &task->state.expiry.key_time, sizeof(int64_t));
    return stored + ITEM_HEADER_BYTES;
}

void *spate_list_add(spate_task *task, spate_list *list, size_t size)
{
    void *item = add(task, list, size);
    return LIKELY(item) ? item : state_access_no_item(task, size);
}

int spate_list_push(spate_task *task, spate_list *list, spate_string item)
{
    if (!member_has_bytes(task, item))
        return SPATE_FAILED;
    item = state_access_steady(task, item);
    void *stored = add(task, list, item.size);
    if (stored && item.size)
        memcpy(stored, item.data, item.size);
    return stored ? SPATE_OK : SPATE_FAILED;
}

uint32_t spate_list_count(spate_task *task, const spate_list *list)
{
    return header_of(task, list, block_of(task, list)).count;
}

bool spate_list_next(spate_task *task, const spate_list *list, spate_cursor *cursor)
{
    spate_string block = block_of(task, list);
    struct list_header header = header_of(task, list, block);
    if (!member_has_argument(task, cursor, "a spate_cursor"))
        return false;
    cursor->at = cursor->at ? cursor->next : header.begin;
    if (!item_at(task, block, &header, cursor->at, &cursor->value))
        return false;
    cursor->next = cursor->at + (uint32_t)item_bytes(task, cursor->value.size);
    return true;
}

void *spate_list_change(spate_task *task, const spate_list *list, const spate_cursor *cursor)
{
    spate_string block = block_of(task, list), item;
    struct list_header header = header_of(task, list, block);
    if (cursor && item_at(task, block, &header, cursor->at, &item) && item.size == cursor->value.size)
        return spate_block_write(task, list->block, cursor->at + ITEM_HEADER_BYTES, item.size);
    spate_give_up(task, "spate_list_change was given a cursor that is at no item of the list");
    return NULL;
}

static void settle(spate_task *task, spate_list *list, struct list_header header, size_t capacity)
{
    if (header.count == 0)
        spate_list_clear(task, list);
    else if (header.end - header.begin >= capacity / 4 || make_room(task, list, &header, 0) == SPATE_OK)
        write_header(task, list, header);
}

void spate_list_pop(spate_task *task, spate_list *list, uint32_t count)
{
    spate_string block = block_of(task, list), item;
    struct list_header header = header_of(task, list, block);
    for (; count > 0 && item_at(task, block, &header, header.begin, &item); count--) {
        header.begin += (uint32_t)item_bytes(task, item.size);
        header.count--;
    }
    settle(task, list, header, block.size);
}

void spate_list_retain(spate_task *task, spate_list *list, bool (*keep)(void *context, spate_string item),
                       void *context)
{
    spate_string block = block_of(task, list), item;
    struct list_header header = header_of(task, list, block),
                       kept = {.begin = header.begin, .end = header.begin};
    if (!keep) {
        spate_give_up(task, "it passed NULL for `keep`");
        return;
    }
    for (uint32_t at = header.begin, size; item_at(task, block, &header, at, &item); at += size) {
        size = (uint32_t)item_bytes(task, item.size);
        bool is_kept = keep(context, item);
        spate_string now = block_of(task, list);
        if (UNLIKELY(now.data != block.data || now.size != block.size)) {
            spate_give_up(task, "the `keep` of spate_list_retain must not change the state");
            return;
        }
        if (!is_kept) {
            if (kept.count == 0) /* items that go from the front need no moving */
                kept.begin = kept.end = at + size;
            continue;
        }
        void *target = kept.end < at ? spate_block_write(task, list->block, kept.end, size) : NULL;
        if (target)
            memmove(target, block.data + at, size);
        kept.end += size;
        kept.count++;
    }
    if (kept.count != header.count)
        settle(task, list, kept, block.size);
}

void spate_list_clear(spate_task *task, spate_list *list)
{
    if (block_of(task, list).size > 0)
        spate_block_resize(task, &list->block, 0);
}

bool list_trim(spate_task *task, spate_block number)
{
    spate_list list = {number};
    spate_string block = block_of(task, &list);
    struct list_header header = header_of(task, &list, block);
    if (header.end - header.begin < block.size / 4 && make_room(task, &list, &header, 0) == SPATE_OK)
        write_header(task, &list, header);
    return header.count > 0;
}
