#include "operators/formats/gpx/xml.h"

#include <malloc.h>
#include <stdlib.h>

#define LATIN_1_LETTER '\xff'

DYNAMIC_DEFINE(expat, EXPAT_FUNCTIONS, "libexpat.so.1", "libexpat1");

/* Whose memory is being counted, since expat gives its allocator no context. */
static _Thread_local struct xml *running;

static void *resize(void *memory, size_t size)
{
    size_t others = running->memory_bytes - malloc_usable_size(memory);
    if (size > XML_MAX_MEMORY_BYTES || others + size > XML_MAX_MEMORY_BYTES)
        return NULL;
    void *resized = realloc(memory, MAX_OF(size, 1));
    if (resized)
        running->memory_bytes = others + malloc_usable_size(resized);
    return resized;
}

static void *allocate(size_t size)
{
    return resize(NULL, size);
}

static void release(void *memory)
{
    running->memory_bytes -= malloc_usable_size(memory);
    free(memory);
}

int xml_open(struct xml *xml, struct error *error)
{
    static const XML_Memory_Handling_Suite counted = {allocate, resize, release};
    if (dynamic_load(&expat_library, error))
        return ERROR_FAILED;
    running = xml;
    /* Without namespaces, as devices often use prefixes that they have not declared. */
    xml->parser = expat.XML_ParserCreate_MM("ISO-8859-1", &counted, NULL);
    return xml->parser ? 0 : error_set(error, ERROR_FAILED, "there is no memory for an XML parser");
}

void xml_close(struct xml *xml)
{
    running = xml;
    if (xml->parser)
        expat.XML_ParserFree(xml->parser);
    *xml = (struct xml){0};
}

enum XML_Status xml_parse(struct xml *xml, spate_string bytes, bool is_last)
{
    running = xml;
    char *copy = expat.XML_GetBuffer(xml->parser, (int)MAX_OF(bytes.size, 1));
    if (!copy)
        return XML_STATUS_ERROR;
    for (size_t i = 0; i < bytes.size; i++)
        copy[i] = (char)(bytes.data[i] & 0x80 ? LATIN_1_LETTER : bytes.data[i]);
    return expat.XML_ParseBuffer(xml->parser, (int)bytes.size, is_last);
}

enum XML_Status xml_resume(struct xml *xml)
{
    running = xml;
    return expat.XML_ResumeParser(xml->parser);
}

const char *xml_problem(const struct xml *xml)
{
    enum XML_Error code = expat.XML_GetErrorCode(xml->parser);
    switch (code) {
    case XML_ERROR_NO_MEMORY:
        return "a tag or comment is too long, or there are too many levels or names, for 16 MiB of memory";
    case XML_ERROR_NO_ELEMENTS:
    case XML_ERROR_UNCLOSED_TOKEN:
    case XML_ERROR_UNCLOSED_CDATA_SECTION:
        return "the file is cut short";
    case XML_ERROR_INVALID_TOKEN:
        return "a character is out of place, such as an & that is not written as &amp;";
    default:
        return expat.XML_ErrorString(code);
    }
}
