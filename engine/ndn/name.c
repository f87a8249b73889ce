#include "engine/ndn/name.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    DIGEST_BYTES = 32,
    EXTRA_DOTS = 3 /* a component of nothing but dots is written with this many more */
};

/* The shorthands of NDN's naming conventions. */
static const struct convention {
    const char *word;
    uint64_t type;
} conventions[] = {{"seq", TLV_SEQUENCE}, {"seg", TLV_SEGMENT}, {"v", TLV_VERSION}};

static size_t shortest_size(uint64_t type_or_length)
{
    return type_or_length < 253 ? 1 : 3;
}

static bool component_is_valid(const struct tlv *component)
{
    size_t size = component->value.size;
    if (component->whole.size != shortest_size(component->type) + shortest_size(size) + size)
        return false; /* names are compared by their bytes */
    if (component->type == TLV_IMPLICIT_DIGEST || component->type == TLV_PARAMETERS_DIGEST)
        return component->value.size == DIGEST_BYTES;
    return component->type > 0 && component->type <= UINT16_MAX;
}

bool name_is_valid(spate_string name)
{
    if (name.size > NAME_MAX_BYTES)
        return false;
    struct tlv component;
    for (int count = 0; count < NAME_MAX_COMPONENTS && tlv_take(&name, &component); count++)
        if (!component_is_valid(&component))
            return false;
    return name.size == 0;
}

static bool is_all_dots(spate_string text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] != '.')
            return false;
    return true;
}

static int hex_digit(char digit)
{
    return isdigit((unsigned char)digit) ? digit - '0' : tolower((unsigned char)digit) - 'a' + 10;
}

/* A % that no two hexadecimal digits follow stands for itself, as it does in other NDN software. */
static void append_unescaped(struct buffer *bytes, spate_string text)
{
    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;
        if (*at == '%' && i + 2 < text.size && isxdigit((unsigned char)at[1]) &&
            isxdigit((unsigned char)at[2])) {
            buffer_append_byte(bytes, (char)(hex_digit(at[1]) << 4 | hex_digit(at[2])));
            i += 2;
        } else {
            buffer_append_byte(bytes, *at);
        }
    }
}

static bool read_decimal(spate_string text, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.size; i++)
        if (!isdigit((unsigned char)text.data[i]) || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, (unsigned)(text.data[i] - '0'), number))
            return false;
    return text.size > 0;
}

static int append_component(spate_string text, struct buffer *name, struct error *error)
{
    const char *equals = memchr(text.data, '=', text.size);
    spate_string word = spate_bytes(text.data, equals ? (size_t)(equals - text.data) : 0);
    spate_string value = equals ? spate_bytes(equals + 1, text.size - word.size - 1) : text;
    uint64_t type, number;
    for (size_t i = 0; i < COUNT_OF(conventions); i++) {
        if (!spate_string_equals(word, spate_text(conventions[i].word)))
            continue;
        if (!read_decimal(value, &number))
            return error_set(error, ERROR_INVALID, "%s= needs a whole number", conventions[i].word);
        tlv_append_number(name, conventions[i].type, number);
        return 0;
    }
    if (!read_decimal(word, &type)) {
        type = TLV_GENERIC;
        value = text;
    }
    if (is_all_dots(value) && value.size < EXTRA_DOTS)
        return error_set(error, ERROR_INVALID, "a component is empty, . or ..");
    size_t start = name->size;
    append_unescaped(name, spate_bytes(value.data, value.size - (is_all_dots(value) ? EXTRA_DOTS : 0)));
    tlv_enclose(name, start, type);
    return 0;
}

static int append_components(spate_string uri, struct buffer *name, struct error *error)
{
    if (uri.size == 0 || uri.data[0] != '/')
        return error_set(error, ERROR_INVALID, "it must begin with /");
    const char *end = uri.data + uri.size;
    for (const char *at = uri.data + 1, *slash; at < end; at = slash + (slash < end)) {
        slash = memchr(at, '/', (size_t)(end - at));
        slash = slash ? slash : end;
        if (append_component(spate_bytes(at, (size_t)(slash - at)), name, error))
            return ERROR_INVALID;
    }
    if (!name_is_valid(buffer_view(name)))
        return error_set(error, ERROR_INVALID,
                         "it has more than %d components or %d bytes, or a component of no valid type",
                         NAME_MAX_COMPONENTS, NAME_MAX_BYTES);
    return 0;
}

static int blame(spate_string uri, struct error *error)
{
    error_prefix(error, "'%.*s' is not a valid name", (int)MIN_OF(uri.size, NAME_MAX_PLAIN_BYTES), uri.data);
    return ERROR_INVALID;
}

int name_from_uri(spate_string uri, struct buffer *name, struct error *error)
{
    return append_components(uri, name, error) ? blame(uri, error) : 0;
}

static void append_escaped(struct buffer *uri, spate_string value)
{
    for (size_t i = 0; i < value.size; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if (byte && byte < 0x80 && (isalnum(byte) || strchr("-._~", byte)))
            buffer_append_byte(uri, (char)byte);
        else
            buffer_printf(uri, "%%%02X", byte);
    }
    if (is_all_dots(value))
        buffer_append_text(uri, "...");
}

static void append_component_text(struct buffer *uri, const struct tlv *component)
{
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(conventions); i++) {
        if (component->type == conventions[i].type && tlv_read_number(component->value, &number) &&
            component->value.size == tlv_number_size(number)) {
            buffer_printf(uri, "%s=%" PRIu64, conventions[i].word, number);
            return;
        }
    }
    if (component->type != TLV_GENERIC)
        buffer_printf(uri, "%" PRIu64 "=", component->type);
    append_escaped(uri, component->value);
}

void name_to_uri(spate_string name, struct buffer *uri)
{
    if (name.size == 0)
        buffer_append_byte(uri, '/');
    for (struct tlv component; tlv_take(&name, &component);) {
        buffer_append_byte(uri, '/');
        append_component_text(uri, &component);
    }
}

static int check_plain(spate_string name, struct error *error)
{
    int count = 0;
    for (struct tlv component; tlv_take(&name, &component); count++) {
        if (component.type != TLV_GENERIC || component.value.size == 0)
            return error_set(error, ERROR_INVALID,
                             "it must be of plain components, without seq= and the like");
        bool is_reserved = component_is(&component, TLV_GENERIC, "NFN") ||
                           (count == 0 && (component_is(&component, TLV_GENERIC, "localhost") ||
                                           component_is(&component, TLV_GENERIC, "localhop") ||
                                           component_is(&component, TLV_GENERIC, "spate")));
        if (is_reserved)
            return error_set(error, ERROR_INVALID, "'%.*s' is reserved there",
                             SPATE_STRING_ARGS(component.value));
    }
    if (count == 0 || count > NAME_MAX_PLAIN_COMPONENTS)
        return error_set(error, ERROR_INVALID, "it must have 1 to %d components", NAME_MAX_PLAIN_COMPONENTS);
    return 0;
}

int name_from_plain_uri(spate_string uri, struct buffer *name, struct error *error)
{
    struct buffer parsed = {0};
    int status = append_components(uri, &parsed, error);
    if (!status && parsed.size > NAME_MAX_PLAIN_BYTES)
        status = error_set(error, ERROR_INVALID, "it is longer than %d bytes", NAME_MAX_PLAIN_BYTES);
    if (!status && !(status = check_plain(buffer_view(&parsed), error)))
        buffer_append_view(name, buffer_view(&parsed));
    buffer_fini(&parsed);
    return status ? blame(uri, error) : 0;
}

int name_canonical_plain_uri(spate_string uri, struct buffer *canonical, struct error *error)
{
    struct buffer name = {0};
    int status = name_from_plain_uri(uri, &name, error);
    if (!status)
        name_to_uri(buffer_view(&name), canonical);
    buffer_fini(&name);
    return status;
}
