#include "operators/formats/sealed/line.h"

#include <jansson.h>
#include <xxhash.h>

#include "engine/base/base64.h"
#include "engine/config/fields.h"
#include "engine/crypto/seal.h"

bool sealed_line_take(spate_string *line, const char *word)
{
    size_t size = strlen(word);
    if (line->size < size || memcmp(line->data, word, size) != 0)
        return false;
    *line = (spate_string){line->data + size, line->size - size};
    return true;
}

static json_t *type_json(const spate_field *field)
{
    struct type_text type = field_type_text(field);
    /* Constants are encrypted by the name that the provider gave a field. */
    bool is_renamed = field_is_encrypted(field) &&
                      (field->seal->scheme == SCHEME_DET || field->seal->scheme == SCHEME_OPE) &&
                      strcmp(field->seal->field, field->name) != 0;
    return is_renamed ? json_sprintf("%s of %s", type.text, field->seal->field) : json_string(type.text);
}

void sealed_header_append(struct buffer *lines, const struct sealed_header *header)
{
    json_t *fields = json_object();
    for (uint32_t i = 0; i < header->fields.count; i++)
        json_object_set_new(fields, header->fields.fields[i].name, type_json(&header->fields.fields[i]));
    json_t *root =
        json_pack("{s:i, s:o, s:b}", "version", SEALED_VERSION, "fields", fields, "parts", header->has_parts);
    char *text = json_dumps(root, 0);
    buffer_printf(lines, SEALED_HEADER "%s\n", text);
    free(text);
    json_decref(root);
}

static int read_header(json_t *root, struct arena *arena, struct sealed_header *header, struct error *error)
{
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (version > SEALED_VERSION)
        return error_set(error, ERROR_INVALID,
                         "it has version %lld of the sealed format, and this Spate reads up to version %d",
                         version, SEALED_VERSION);
    json_t *types = json_object_get(root, "fields"), *type;
    size_t count = json_object_size(types);
    if (version < 1 || count == 0 || count > SPATE_MAX_FIELDS)
        return error_set(error, ERROR_INVALID, "its header is damaged");
    spate_field *fields = arena_new(arena, count, sizeof *fields);
    *header = (struct sealed_header){{0, fields}, json_is_true(json_object_get(root, "parts"))};
    const char *name;
    json_object_foreach (types, name, type) {
        spate_field *field = &fields[header->fields.count++];
        field->name = arena_text(arena, name);
        if (field_read_type(field, json_is_string(type) ? json_string_value(type) : "", arena, error) != 0) {
            error_prefix(error, "its header is damaged");
            return ERROR_INVALID;
        }
    }
    return 0;
}

int sealed_header_parse(spate_string text, struct arena *arena, struct sealed_header *header,
                        struct error *error)
{
    json_t *root = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, NULL);
    int status = read_header(root, arena, header, error);
    json_decref(root);
    return status;
}

void sealed_line_append(struct buffer *lines, const char *word, struct buffer *content)
{
    uint64_t checksum = XXH3_64bits(content->data, content->size);
    buffer_append(content, &checksum, sizeof checksum);
    buffer_append_text(lines, word);
    base64_encode(content->data, content->size, lines);
    buffer_append_byte(lines, '\n');
}

bool sealed_line_decode(spate_string text, struct buffer *content)
{
    content->size = 0;
    uint64_t checksum;
    if (!base64_decode(text.data, text.size, content) || content->size < sizeof checksum)
        return false;
    content->size -= sizeof checksum;
    memcpy(&checksum, content->data + content->size, sizeof checksum);
    return checksum == XXH3_64bits(content->data, content->size);
}
