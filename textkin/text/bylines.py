"""The parts of a news story that are not the story: bylines, date lines and credits."""

import re

from textkin.chinese import CHINESE

_EDGE = 400
"""They are sought in the lines that hold this many characters at each end."""

_OPEN, _CLOSE, _INSIDE = "[(（【\\[]", "[)）】\\]]", "[^()（）【】\\[\\]\n。？]"
_ROLE = "(?:[记記]者|通[讯訊][员員]|[编編][辑輯]|责编)"
_OUTLET = "(?:[网網社报報台]|在线|客户端|新[闻聞])"
_CHINESE_NAMES = rf"[{CHINESE}]{{2,3}}(?:[、 \u3000]+(?:{_ROLE} ?)?[{CHINESE}]{{2,3}}){{0,8}}"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_DATE = (
    r"(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?"
    rf"|(?:[A-Z][a-z]+day,? )?(?:{_MONTH} \d\d?,?|\d\d? {_MONTH}) \d{{4}})"
    r"(?:,? ?(?:at )?\d\d?:\d\d(?::\d\d)?(?: ?[AaPp]\.?[Mm]\.?)?(?: [A-Z]{2,4})?)?"
)
_NAME = r"[A-Z][\w.'’-]*(?: [A-Z][\w.'’-]*){1,3}"
_AGENCY = r"(?:AP|AFP|UPI|Reuters|Xinhua|Bloomberg|CNN)"
_PLACE = r"[A-Z][A-Z.'’]+(?:[ /-][A-Z.'’]+){0,3}"
_AFTER_PLACE = r", [A-Z][\w. ]{1,20}"

_LINES = (
    rf"[^\s，。]{{0,10}}?{_ROLE}[ :：/\u3000]*{_CHINESE_NAMES}(?: ?[报報]道| ?摄)?",
    r"(?:作者|[来來]源|文|撰文|原标题|[责責]任[编編][辑輯]|[编編][辑輯]|发布时间) ?[:：/][^\n。？！]{1,40}",
    rf"(?:By|BY) {_NAME}(?:(?:,| and| \||, and) (?:{_DATE}|[A-Z][\w.'’-]*(?: [\w.'’-]+){{0,3}})){{0,4}}",
    rf"(?:(?:Published|Updated|Posted)(?: on)?:? )?{_DATE}(?:\s*[来來]源[:：][^\n。]{{1,30}})?",
)
_OPENINGS = (
    # 新华社北京3月30日电（记者屈婷）, but not 社区3月30日电梯检修.
    rf"【?[^\s，。]{{0,12}}?{_OUTLET}"
    r"(?: ?[^\s，。]{0,10}? ?\d\d?月\d\d?日(?:[电電](?![梯影视话力脑池动器])|[讯訊])"
    rf"|[讯訊](?![息号]))】?[ \u3000]*(?:题[:：]|{_OPEN}{_INSIDE}{{2,30}}{_CLOSE})?",
    rf"(?:{_PLACE}|[A-Z][a-z]+(?: [A-Z][a-z]+)?)(?:{_AFTER_PLACE}){{0,2}} \({_AGENCY}\) ?[-–—]+",
    rf"{_PLACE}(?:(?:{_AFTER_PLACE}){{1,2}}(?: \([\w .]{{2,25}}\))?| \([\w .]{{2,25}}\)) [-–—]+",
    rf"[A-Z]{{5,}}(?: [A-Z]+)? (?:—|--)|NEW YORK (?:—|--)|\(?{_AGENCY}\)? [-–—]+",
)
_AT_LINE_START = re.compile(
    rf"^[ \t\u3000]*(?:(?:{'|'.join(_LINES)})[ \t\r]*$\n?|(?:{'|'.join(_OPENINGS)}) ?)", re.M
)
_CREDIT = re.compile(
    rf"{_OPEN}(?:完|{_INSIDE}{{0,10}}?{_ROLE}{_INSIDE}{{2,30}}"
    rf"|(?:Reporting|Editing|Writing) by [^()]{{2,150}}){_CLOSE}"
)


def without_bylines(text: str) -> str:
    """A text that holds nothing else comes back as it is."""
    head_end = text.find("\n", _EDGE) + 1 or len(text)
    tail_start = max(text.rfind("\n", 0, max(len(text) - _EDGE, 0)) + 1, head_end)
    story = _stripped(text[:head_end]) + text[head_end:tail_start] + _stripped(text[tail_start:])
    return text if len(story) == len(text) or not story.strip() else story.strip()


def _stripped(part: str) -> str:
    return _CREDIT.sub("", _AT_LINE_START.sub("", part))
