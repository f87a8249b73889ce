#include "operators/connectors/spool/record.h"

#include <xxhash.h>

enum {
    CHECKSUM_BYTES = sizeof(uint64_t),
    MAX_SOURCE_BYTES = UINT8_MAX,
    DEFECT_KIND = UINT8_MAX, /* a message's defect is stored among its metadata */
};

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they are in memory");

static uint64_t checksum_of(spate_string record, uint64_t seed)
{
    return XXH3_64bits_withSeed(record.data + CHECKSUM_BYTES, record.size - CHECKSUM_BYTES, seed);
}

static void append_value(struct buffer *records, uint32_t kind, spate_type type,
                         const struct metadata_value *value)
{
    buffer_append_byte(records, (char)kind);
    buffer_append_byte(records, (char)type);
    if (!spate_type_has_text(type)) {
        buffer_append(records, &value->number, sizeof value->number);
        return;
    }
    uint32_t size = (uint32_t)value->text.size;
    buffer_append(records, &size, sizeof size);
    buffer_append(records, value->text.data, value->text.size);
}

static void append_metadata(struct buffer *records, const struct payload_options *options,
                            const struct payload_message *message)
{
    const struct metadata_value *values = message->metadata;
    size_t count_at = records->size;
    buffer_append_byte(records, (char)(message->defect.size > 0));
    if (message->defect.size > 0)
        append_value(records, DEFECT_KIND, SPATE_STRING, &(struct metadata_value){.text = message->defect});
    for (uint32_t kind = 0; options->metadata_count > 0 && kind < options->kind_count; kind++) {
        if (payload_wants(options, kind) && !values[kind].is_null) {
            append_value(records, kind, options->kinds[kind].type, &values[kind]);
            records->data[count_at]++;
        }
    }
}

bool record_append(struct buffer *records, const struct payload_options *options,
                   const struct payload_message *message, uint64_t seed)
{
    size_t start = records->size, source_bytes = MIN_OF(message->source.size, MAX_SOURCE_BYTES);
    buffer_append(records, (char[RECORD_HEADER_BYTES]){0}, RECORD_HEADER_BYTES);
    buffer_append_byte(records, (char)source_bytes);
    buffer_append(records, message->source.data, source_bytes);
    append_metadata(records, options, message);
    size_t body_bytes = records->size - start - RECORD_HEADER_BYTES + message->bytes.size;
    if (body_bytes > SPOOL_MAX_MESSAGE_BYTES) {
        records->size = start;
        return false;
    }
    buffer_append(records, message->bytes.data, message->bytes.size);
    memcpy(records->data + start + CHECKSUM_BYTES, &(uint32_t){(uint32_t)body_bytes}, sizeof(uint32_t));
    uint64_t checksum = checksum_of(spate_bytes(records->data + start, records->size - start), seed);
    memcpy(records->data + start, &checksum, sizeof checksum);
    return true;
}

size_t record_size(const char *header)
{
    uint32_t body_bytes;
    memcpy(&body_bytes, header + CHECKSUM_BYTES, sizeof body_bytes);
    return body_bytes <= SPOOL_MAX_MESSAGE_BYTES ? RECORD_HEADER_BYTES + body_bytes : 0;
}

bool record_is_intact(spate_string record, uint64_t seed)
{
    return memcmp(record.data, &(uint64_t){checksum_of(record, seed)}, CHECKSUM_BYTES) == 0;
}

static bool take_text(spate_string *rest, size_t size, spate_string *text)
{
    if (size > rest->size)
        return false;
    *text = spate_bytes(rest->data, size);
    *rest = spate_bytes(rest->data + size, rest->size - size);
    return true;
}

static bool take(spate_string *rest, void *value, size_t size)
{
    spate_string bytes;
    if (!take_text(rest, size, &bytes))
        return false;
    memcpy(value, bytes.data, size);
    return true;
}

static bool take_value(spate_string *rest, const struct payload_options *options,
                       struct metadata_value *values, spate_string *defect)
{
    uint8_t kind, type;
    uint32_t size;
    struct metadata_value value = {0};
    if (!take(rest, &kind, 1) || !take(rest, &type, 1))
        return false;
    if (spate_type_has_text(type) ? !take(rest, &size, sizeof size) || !take_text(rest, size, &value.text)
                                  : !take(rest, &value.number, sizeof value.number))
        return false;
    if (kind < options->kind_count && options->kinds[kind].type == type)
        values[kind] = value;
    if (kind == DEFECT_KIND)
        *defect = value.text;
    return true;
}

bool record_parse(spate_string record, const struct payload_options *options, struct payload_message *message,
                  struct metadata_value values[PAYLOAD_MAX_KINDS])
{
    spate_string rest = spate_bytes(record.data + RECORD_HEADER_BYTES, record.size - RECORD_HEADER_BYTES);
    uint8_t source_bytes, count;
    if (!take(&rest, &source_bytes, 1) || !take_text(&rest, source_bytes, &message->source) ||
        !take(&rest, &count, 1))
        return false;
    for (uint32_t kind = 0; kind < options->kind_count; kind++)
        values[kind].is_null = true;
    for (uint32_t i = 0; i < count; i++) {
        if (!take_value(&rest, options, values, &message->defect))
            return false;
    }
    message->bytes = rest;
    message->metadata = values;
    return true;
}
