"""What pydantic finds wrong with a value, as a message that can be translated."""

from pydantic_core import ErrorDetails

from textkin.messages import Text

_COMMON = {
    each: each
    for each in (
        Text("Extra inputs are not permitted"),
        Text("Field required"),
        Text("Input should be a finite number"),
        Text("Input should be a valid boolean"),
        Text("Input should be a valid boolean, unable to interpret input"),
        Text("Input should be a valid dictionary"),
        Text("Input should be a valid integer"),
        Text("Input should be a valid integer, got a number with a fractional part"),
        Text("Input should be a valid integer, unable to parse string as an integer"),
        Text("Input should be a valid list"),
        Text("Input should be a valid number"),
        Text("Input should be a valid number, unable to parse string as a number"),
        Text("Input should be a valid string"),
    )
}


def complaint(error: ErrorDetails) -> object:
    """For quoting in a message. One of a rare kind stays in pydantic's English."""
    facts = error.get("ctx", {})
    match error["type"]:
        case "value_error":
            return facts["error"]
        case "greater_than":
            return t"Input should be greater than {facts['gt']}"
        case "greater_than_equal":
            return t"Input should be greater than or equal to {facts['ge']}"
        case "less_than":
            return t"Input should be less than {facts['lt']}"
        case "less_than_equal":
            return t"Input should be less than or equal to {facts['le']}"
        case "literal_error":
            return t"Input should be one of {facts['expected'].replace(' or ', ', ')}"
        case "model_type" | "dataclass_type":
            return t"Input should be an object"
        case "too_short":
            return t"The number of items should be at least {facts['min_length']:,}"
        case "too_long":
            return t"The number of items should be at most {facts['max_length']:,}"
        case "string_too_short":
            return t"The number of characters should be at least {facts['min_length']:,}"
        case "string_too_long":
            return t"The number of characters should be at most {facts['max_length']:,}"
    return _COMMON.get(Text(error["msg"]), error["msg"])
