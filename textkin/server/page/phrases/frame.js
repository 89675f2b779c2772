// The wording of the frame around the views, and the map.

export default {
  search: ["Search", "搜索"],
  compare: ["Compare", "比较"],
  analyse: ["Analyse", "分析"],
  lists: ["Lists", "列表"],
  collections: ["Collections", "集合"],
  views: ["Views", "页面"],
  otherLanguage: ["中文", "English"],
  theme: ["Switch between light and dark", "切换浅色与深色"],
  tagline: ["Semantic search and sentence comparison for Chinese and English", "中英文语义搜索与句子比较"],
  apiDocs: ["API reference", "API 文档"],

  loading: ["Loading…", "正在加载…"],
  failed: ["That did not work", "操作未能完成"],
  unreachable: [
    "The server does not answer. Check that it is still running.",
    "服务器没有响应，请确认它仍在运行。",
  ],
  badAnswer: [
    "The answer (HTTP {status}) did not come from textkin. Check the proxy.",
    "收到的响应（HTTP {status}）并非来自 textkin，请检查代理。",
  ],
  retry: ["Try again", "重试"],
  cancel: ["Cancel", "取消"],

  keyTitle: ["This server needs a key", "此服务器需要密钥"],
  keyHint: [
    "Ask whoever runs it. The key is kept in this tab until you close it.",
    "请向管理员索取。密钥只保存在此标签页中，关闭即清除。",
  ],
  key: ["API key", "API 密钥"],
  keyWrong: ["That key was not accepted.", "密钥无效。"],
  unlock: ["Unlock", "解锁"],
  forgetKey: ["Forget the key", "清除密钥"],
  readOnly: ["Your key may read, but not change, these collections.", "当前密钥只能读取这些集合，不能修改。"],

  map: ["Map", "语义地图"],
  mapHint: [
    "Alike records lie together. Hover to read, click for more.",
    "相似的记录彼此靠近。指向圆点可阅读，点击可查找相似记录。",
  ],
  mapKeys: [
    "Map of the records. Arrow keys move between them, and Enter finds more like one.",
    "记录的语义地图。用方向键移动，按回车键查找相似记录。",
  ],
  mapSample: ["A sample of {n} of the {total} records.", "图中为 {total} 条记录中抽取的 {n} 条。"],
  colourBy: ["Colour by", "着色依据"],
  nothing: ["nothing", "无"],
  others: ["others", "其他"],
};
