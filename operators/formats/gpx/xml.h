/* expat, loaded on demand, and with a limit on the memory of each parser. */
#ifndef OPERATORS_FORMATS_GPX_XML_H
#define OPERATORS_FORMATS_GPX_XML_H

#include <expat.h>
#include <spate.h>

#include "engine/base/dynamic.h"

#define EXPAT_FUNCTIONS(X)            \
    X(XML_ErrorString)                \
    X(XML_GetBuffer)                  \
    X(XML_GetCurrentByteCount)        \
    X(XML_GetCurrentByteIndex)        \
    X(XML_GetCurrentLineNumber)       \
    X(XML_GetErrorCode)               \
    X(XML_ParseBuffer)                \
    X(XML_ParserCreate_MM)            \
    X(XML_ParserFree)                 \
    X(XML_ResumeParser)               \
    X(XML_SetCharacterDataHandler)    \
    X(XML_SetDefaultHandler)          \
    X(XML_SetElementHandler)          \
    X(XML_SetStartDoctypeDeclHandler) \
    X(XML_SetUserData)                \
    X(XML_StopParser)

DYNAMIC_DECLARE(expat, EXPAT_FUNCTIONS);

enum {
    /* expat keeps a whole tag or comment, each open element and every name that it has seen. */
    XML_MAX_MEMORY_BYTES = 16 << 20,
};

/* Zero is closed. */
struct xml {
    XML_Parser parser;
    size_t memory_bytes;
};

int xml_open(struct xml *xml, struct error *error) MUST_CHECK;
void xml_close(struct xml *xml);

/* Only ASCII reaches the handlers as it is: every other byte becomes one and the same letter. So any encoding
 * that extends ASCII will do, whatever the document declares. */
enum XML_Status xml_parse(struct xml *xml, spate_string bytes, bool is_last) MUST_CHECK;
enum XML_Status xml_resume(struct xml *xml) MUST_CHECK;

/* After XML_STATUS_ERROR: what is wrong with the document. */
const char *xml_problem(const struct xml *xml);

#endif
