#include "engine/data/digits.h"
#include "engine/data/json.h"

static int hex_value(char byte)
{
    if (is_digit(byte))
        return byte - '0';
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'f' ? (byte | 0x20) - 'a' + 10 : -1;
}

/* The code of a \uXXXX at `at`, or -1. */
static int32_t unicode_escape(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t code = 0;
    for (int i = 2; i < 6; i++) {
        if (hex_value(at[i]) < 0)
            return -1;
        code = code * 16 + hex_value(at[i]);
    }
    return code;
}

/* What a backslash and this letter stand for, or 0. */
static char short_escape(char letter)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *found = strchr(letters, letter);
    return (char)(found ? meanings[found - letters] : 0);
}

const char *json_skip_string(const char *at, const char *end, bool *has_escapes)
{
    *has_escapes = false;
    if (at == end || *at != '"')
        return NULL;
    for (at++; (at = json_skip_plain(at, end)) < end;) {
        if (*at == '"')
            return at + 1;
        *has_escapes = true;
        if (*at == '\\' && end - at >= 2 && short_escape(at[1]))
            at += 2;
        else if (unicode_escape(at, end) >= 0)
            at += 6;
        else
            break;
    }
    return NULL;
}

static inline const char *skip_digits(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && is_digit(*at))
        at++;
    return at > start ? at : NULL;
}

static inline const char *skip_number(const char *at, const char *end)
{
    at += *at == '-';
    at = at < end && *at == '0' ? at + 1 : skip_digits(at, end);
    if (at && at < end && *at == '.')
        at = skip_digits(at + 1, end);
    if (at && at < end && (*at | 0x20) == 'e') {
        at++;
        at = skip_digits(at + (at < end && (*at == '+' || *at == '-')), end);
    }
    return at;
}

static inline const char *skip_word(const char *at, const char *end, const char *word)
{
    size_t size = strlen(word);
    return (size_t)(end - at) >= size && memcmp(at, word, size) == 0 ? at + size : NULL;
}

/* A walk through an array or object. */
struct items {
    const char *at, *end;
    char closer;
    bool started;
    bool closed; /* the walk ended at the closer, which `at` has passed */
    int depth;
    spate_string name, value;
    bool name_has_escapes;
};

static const char *skip_value(const char *at, const char *end, int depth);

static struct items items_at(const char *opener, const char *end, int depth)
{
    return (struct items){.at = opener + 1, .end = end, .closer = *opener == '{' ? '}' : ']', .depth = depth};
}

static const char *skip_past(const char *at, const char *end, char mark)
{
    at = json_skip_space(at, end);
    return at < end && *at == mark ? json_skip_space(at + 1, end) : NULL;
}

static bool next_item(struct items *items)
{
    const char *end = items->end, *at = json_skip_space(items->at, end);
    if (at < end && *at == items->closer) {
        items->at = at + 1;
        items->closed = true;
        return false;
    }
    if (items->started)
        at = skip_past(at, end, ',');
    items->started = true;
    if (at && items->closer == '}') {
        const char *after = json_skip_string(at, end, &items->name_has_escapes);
        if (!after)
            return false;
        items->name = (spate_string){at, (size_t)(after - at)};
        at = skip_past(after, end, ':');
    }
    items->at = at ? skip_value(at, end, items->depth) : NULL;
    if (items->at)
        items->value = (spate_string){at, (size_t)(items->at - at)};
    return items->at != NULL;
}

static const char *skip_container(const char *at, const char *end, int depth)
{
    if (depth == JSON_MAX_DEPTH)
        return NULL;
    struct items items = items_at(at, end, depth + 1);
    while (next_item(&items))
        continue;
    return items.closed ? items.at : NULL;
}

static const char *skip_value(const char *at, const char *end, int depth)
{
    if (at == end)
        return NULL;
    bool has_escapes;
    switch (*at) {
    case '"':
        return json_skip_string(at, end, &has_escapes);
    case '{':
    case '[':
        return skip_container(at, end, depth);
    case 't':
        return skip_word(at, end, "true");
    case 'f':
        return skip_word(at, end, "false");
    case 'n':
        return skip_word(at, end, "null");
    default:
        return skip_number(at, end);
    }
}

const char *json_skip_value(const char *at, const char *end)
{
    return skip_value(at, end, 0);
}

bool json_is_valid(spate_string text)
{
    if (text.size == 0)
        return false;
    const char *end = text.data + text.size, *after = json_skip_value(json_skip_space(text.data, end), end);
    return after && json_skip_space(after, end) == end;
}

static bool open_items(spate_string text, char opener, struct items *items)
{
    if (text.size == 0)
        return false;
    const char *end = text.data + text.size, *at = json_skip_space(text.data, end);
    if (at == end || *at != opener)
        return false;
    *items = items_at(at, end, 1);
    return true;
}

static bool item_is_named(const struct items *items, spate_string name)
{
    spate_string plain = {items->name.data + 1, items->name.size - 2};
    struct buffer unescaped = {0};
    if (items->name_has_escapes) {
        json_append_unescaped(&unescaped, items->name, false);
        plain = (spate_string){unescaped.data, unescaped.size};
    }
    bool same = plain.size == name.size && (name.size == 0 || memcmp(plain.data, name.data, name.size) == 0);
    if (items->name_has_escapes)
        buffer_fini(&unescaped);
    return same;
}

bool json_find_member(spate_string text, spate_string name, spate_string *value)
{
    struct items items;
    bool found = false;
    for (bool open = open_items(text, '{', &items); open && next_item(&items);) {
        if (item_is_named(&items, name)) {
            *value = items.value;
            found = true;
        }
    }
    return found;
}

void json_visit_members(spate_string text,
                        void (*visit)(void *context, spate_string name, spate_string value), void *context)
{
    struct items items;
    for (bool open = open_items(text, '{', &items); open && next_item(&items);)
        visit(context, items.name, items.value);
}

bool json_find_element(spate_string text, uint64_t index, spate_string *value)
{
    struct items items;
    for (bool open = open_items(text, '[', &items); open && next_item(&items);) {
        if (index-- == 0) {
            *value = items.value;
            return true;
        }
    }
    return false;
}

static void append_character(struct buffer *buffer, int32_t code)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_append_byte(buffer, (char)(leads[more] | code >> 6 * more));
    while (more-- > 0)
        buffer_append_byte(buffer, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

static const char *append_unicode_escape(struct buffer *buffer, const char *at, const char *end,
                                         bool as_bytes)
{
    int32_t code = unicode_escape(at, end), next = unicode_escape(at + 6, end);
    if (code >= 0xd800 && code < 0xdc00 && next >= 0xdc00 && next < 0xe000) {
        append_character(buffer, 0x10000 + (code - 0xd800) * 0x400 + (next - 0xdc00));
        return at + 12;
    }
    if (as_bytes && code >= 0xdc80 && code <= 0xdcff)
        buffer_append_byte(buffer, (char)(code & 0xff));
    else
        append_character(buffer, code >= 0xd800 && code < 0xe000 ? 0xfffd : code);
    return at + 6;
}

void json_append_unescaped(struct buffer *buffer, spate_string quoted, bool as_bytes)
{
    const char *at = quoted.data + 1, *end = quoted.data + quoted.size - 1;
    for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
        buffer_append(buffer, at, (size_t)(escape - at));
        if (escape[1] == 'u') {
            at = append_unicode_escape(buffer, escape, end, as_bytes);
        } else {
            buffer_append_byte(buffer, short_escape(escape[1]));
            at = escape + 2;
        }
    }
    buffer_append(buffer, at, (size_t)(end - at));
}
