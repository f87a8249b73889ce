#include "engine/ndn/tlv.h"

enum {
    FIRST_MARKER = 253, /* this byte and the next two announce 2, 4 and 8 further bytes */
    MAX_HEADER_BYTES = 18
};

static uint64_t read_big_endian(const char *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | (uint8_t)bytes[i];
    return number;
}

static size_t write_big_endian(char *bytes, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(number >> 8 * (size - 1 - i));
    return size;
}

static bool take_variable(spate_string *rest, uint64_t *number)
{
    if (rest->size == 0)
        return false;
    uint8_t first = (uint8_t)rest->data[0];
    size_t further = first < FIRST_MARKER ? 0 : (size_t)2 << (first - FIRST_MARKER);
    if (rest->size <= further)
        return false;
    *number = further ? read_big_endian(rest->data + 1, further) : first;
    *rest = spate_bytes(rest->data + 1 + further, rest->size - 1 - further);
    return true;
}

static size_t write_variable(char *bytes, uint64_t number)
{
    if (number < FIRST_MARKER)
        return write_big_endian(bytes, number, 1);
    int step = number <= UINT16_MAX ? 0 : number <= UINT32_MAX ? 1 : 2;
    bytes[0] = (char)(FIRST_MARKER + step);
    return 1 + write_big_endian(bytes + 1, number, (size_t)2 << step);
}

static size_t write_header(char *bytes, uint64_t type, uint64_t length)
{
    size_t size = write_variable(bytes, type);
    return size + write_variable(bytes + size, length);
}

bool tlv_take_header(spate_string *rest, uint64_t *type, uint64_t *length)
{
    return take_variable(rest, type) && take_variable(rest, length);
}

bool tlv_take(spate_string *rest, struct tlv *element)
{
    spate_string after = *rest;
    uint64_t length;
    if (!tlv_take_header(&after, &element->type, &length) || length > after.size)
        return false;
    element->value = spate_bytes(after.data, length);
    element->whole = spate_bytes(rest->data, rest->size - after.size + length);
    *rest = spate_bytes(after.data + length, after.size - length);
    return true;
}

bool tlv_read_number(spate_string value, uint64_t *number)
{
    if (value.size != 1 && value.size != 2 && value.size != 4 && value.size != 8)
        return false;
    *number = read_big_endian(value.data, value.size);
    return true;
}

void tlv_append_header(struct buffer *bytes, uint64_t type, uint64_t length)
{
    char *end = buffer_reserve(bytes, MAX_HEADER_BYTES);
    bytes->size += write_header(end, type, length);
}

void tlv_append(struct buffer *bytes, uint64_t type, spate_string value)
{
    tlv_append_header(bytes, type, value.size);
    buffer_append_view(bytes, value);
}

void tlv_append_number(struct buffer *bytes, uint64_t type, uint64_t number)
{
    char value[8];
    tlv_append(bytes, type, spate_bytes(value, write_big_endian(value, number, tlv_number_size(number))));
}

void tlv_enclose(struct buffer *bytes, size_t start, uint64_t type)
{
    char header[MAX_HEADER_BYTES];
    size_t length = bytes->size - start, header_size = write_header(header, type, length);
    buffer_reserve(bytes, header_size);
    memmove(bytes->data + start + header_size, bytes->data + start, length);
    memcpy(bytes->data + start, header, header_size);
    bytes->size += header_size;
}
