#include "engine/named/bounds.h"

#include <inttypes.h>

#include "engine/data/convert.h"
#include "engine/data/json.h"

enum {
    TLV_MANIFEST_JSON = 0xF200 /* not critical, so other readers of RDR pass over it */
};

static const struct formula *first_stream_argument(const struct formula *call)
{
    for (uint32_t i = 0; i < call->count; i++)
        if (formula_is_stream(&call->arguments[i]))
            return &call->arguments[i];
    return NULL;
}

const struct formula *bounds_source(const struct formula *stream)
{
    while (stream && stream->kind == FORMULA_CALL)
        stream = first_stream_argument(stream);
    return stream;
}

struct bounds bounds_derive(const struct formula *stream, struct bounds source)
{
    if (stream->kind != FORMULA_CALL)
        return source;
    struct bounds bounds = bounds_derive(first_stream_argument(stream), source);
    uint64_t number;
    if (stream->builtin == BUILTIN_AVERAGE && formula_sequence(&stream->arguments[2], &number))
        bounds = (struct bounds){(bounds.oldest + number - 1) / number, bounds.next / number};
    else if (stream->builtin == BUILTIN_DISTANCE && formula_sequence(&stream->arguments[1], &number))
        bounds.oldest = MAX_OF(bounds.oldest, number);
    bounds.next = MAX_OF(bounds.next, bounds.oldest);
    return bounds;
}

void manifest_append(struct buffer *content, const struct formula *stream, struct bounds bounds,
                     spate_string details)
{
    size_t start = content->size;
    formula_append_name(stream, content);
    if (bounds.next > bounds.oldest)
        tlv_append_number(content, TLV_SEQUENCE, bounds.next - 1);
    tlv_enclose(content, start, TLV_NAME);

    struct buffer text = {0};
    formula_print(stream, &text);
    start = content->size;
    buffer_append_text(content, "{\"name\":");
    json_append_string(content, buffer_view(&text));
    buffer_fini(&text);
    buffer_printf(content, ",\"oldest\":%" PRIu64 ",\"latest\":", bounds.oldest);
    if (bounds.next > bounds.oldest)
        buffer_printf(content, "%" PRIu64, bounds.next - 1);
    else
        buffer_append_text(content, "null");
    buffer_append_view(content, details);
    buffer_append_byte(content, '}');
    tlv_enclose(content, start, TLV_MANIFEST_JSON);
}

static bool read_latest(spate_string name, uint64_t *next)
{
    bool has_number = false;
    uint64_t latest = 0;
    for (struct tlv component; tlv_take(&name, &component);)
        has_number = component.type == TLV_SEQUENCE && tlv_read_number(component.value, &latest);
    *next = has_number && latest <= MAX_SEQUENCE ? latest + 1 : 0;
    return *next > 0;
}

bool manifest_parse(spate_string content, struct bounds *bounds, spate_string *json)
{
    struct tlv element;
    *bounds = (struct bounds){0};
    *json = spate_text("");
    if (!tlv_take(&content, &element) || element.type != TLV_NAME)
        return false;
    bool has_latest = read_latest(element.value, &bounds->next);
    while (tlv_take(&content, &element))
        if (element.type == TLV_MANIFEST_JSON && json_is_valid(element.value))
            *json = element.value;
    spate_string text;
    int64_t oldest;
    if (!json_find_member(*json, spate_text("oldest"), &text) || parse_int(text, &oldest) || oldest < 0 ||
        (uint64_t)oldest > MAX_SEQUENCE)
        return has_latest;
    bounds->oldest = (uint64_t)oldest;
    bounds->next = MAX_OF(bounds->next, bounds->oldest);
    return true;
}

bool prober_next(const struct prober *prober, uint64_t *number)
{
    if (prober->missing == 0)
        *number = prober->present ? 2 * prober->present - 1 : 0;
    else
        *number = prober->present + (prober->missing - 1 - prober->present) / 2;
    return *number <= MAX_SEQUENCE && prober->present + 1 != prober->missing;
}

void prober_take(struct prober *prober, enum probe_result result)
{
    uint64_t number;
    if (!prober_next(prober, &number))
        return;
    if (result == PROBE_MISSING)
        prober->missing = number + 1;
    else
        prober->present = number + 1;
    if (result == PROBE_GONE)
        prober->oldest = number + 1;
}
