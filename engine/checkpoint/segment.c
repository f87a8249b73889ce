#include "engine/checkpoint/segment.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

struct segment_header {
    char magic[8];
    uint64_t version;
};

static const struct segment_header current_header = {{'S', 'P', 'A', 'T', 'E', 'S', 'E', 'G'},
                                                     SEGMENT_VERSION};

uint64_t segment_hash_operator(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

void segment_file_name(uint64_t id, char name[SEGMENT_NAME_BYTES])
{
    snprintf(name, SEGMENT_NAME_BYTES, "%016" PRIx64 ".seg", id);
}

bool segment_parse_file_name(const char *name, uint64_t *id)
{
    char expected[SEGMENT_NAME_BYTES];
    *id = strtoull(name, NULL, 16);
    segment_file_name(*id, expected);
    return strcmp(name, expected) == 0;
}

void segment_append_header(struct buffer *bytes)
{
    buffer_append(bytes, &current_header, sizeof current_header);
}

int segment_verify(const Spate__Segment *listed, spate_string bytes, struct error *error)
{
    char name[SEGMENT_NAME_BYTES];
    segment_file_name(listed->id, name);
    if (bytes.size != listed->size)
        return error_set(error, ERROR_FAILED, "%s is damaged: it has %zu bytes instead of %" PRIu64, name,
                         bytes.size, listed->size);
    if (XXH3_64bits(bytes.data, bytes.size) != listed->checksum)
        return error_set(error, ERROR_FAILED, "%s is damaged: its checksum is wrong", name);
    return 0;
}

static spate_string take(spate_string *rest, size_t size)
{
    spate_string taken = {rest->data, size};
    *rest = (spate_string){rest->data + size, rest->size - size};
    return taken;
}

int segment_take_header(spate_string *rest, struct error *error)
{
    struct segment_header header;
    if (rest->size < sizeof header || memcmp(rest->data, current_header.magic, sizeof header.magic) != 0)
        return error_set(error, ERROR_FAILED, "a file of saved state does not start as it should");
    memcpy(&header, take(rest, sizeof header).data, sizeof header);
    if (header.version != SEGMENT_VERSION)
        return error_set(error, ERROR_FAILED,
                         "saved state has version %" PRIu64 ", and this release reads %d", header.version,
                         SEGMENT_VERSION);
    return 0;
}

int segment_take_item(spate_string *rest, struct segment_item *item, spate_string *content,
                      struct error *error)
{
    if (rest->size >= sizeof *item)
        memcpy(item, rest->data, sizeof *item);
    if (rest->size < sizeof *item || item->size > rest->size - sizeof *item)
        return error_set(error, ERROR_FAILED, "a file of saved state is cut short");
    take(rest, sizeof *item);
    *content = take(rest, item->size);
    return 0;
}
