// The wording of Compare and Analyse.

export default {
  compareTitle: ["How alike are these sentences?", "这些句子有多相似？"],
  compareHint: [
    "Each encoder has its own idea. Type a sentence a line, and see where they differ.",
    "每种编码器各有判断。每行输入一句，看看它们的分歧。",
  ],
  sentences: ["Sentences", "句子"],
  encoders: ["Encoders", "编码器"],
  measure: ["Measure", "度量"],
  needTwo: ["Type at least two sentences", "请至少输入两句话"],
  needEncoder: ["Choose an encoder", "请选择编码器"],
  firstSentences: ["Only the first {n} sentences are compared.", "只比较前 {n} 句。"],
  closest: ["Closest", "最相近"],
  pairsTitle: ["Which encoder suits your data?", "哪种编码器适合你的数据？"],
  pairsHint: [
    "With labelled pairs, the report names the best encoder and a threshold.",
    "提供带标签的句对，报告会给出最佳编码器和阈值。",
  ],
  dropPairs: ["Drop a file of pairs here, or choose one", "将句对文件拖到这里，或点击选择"],
  dropPairsHint: [
    "Two texts a row, with or without a label: CSV, Excel, JSON Lines…",
    "每行两段文本，标签可有可无：CSV、Excel、JSON Lines…",
  ],
  report: ["Report on {n} pair|Report on {n} pairs", "{n} 个句对的报告"],
  download: ["Download", "下载"],

  analyseTitle: ["What is in this text?", "这段文本说了什么？"],
  analyseHint: [
    "Its keywords, its gist, and how each segmenter cuts it into words.",
    "提取关键词与摘要，并对照各分词器的切分结果。",
  ],
  text: ["Text", "文本"],
  needText: ["Type or paste a text", "请输入或粘贴文本"],
  keywords: ["Keywords", "关键词"],
  noKeywords: ["This text has no keywords.", "这段文本没有关键词。"],
  summary: ["Summary", "摘要"],
  segmenters: ["Segmenters", "分词对照"],
  disputed: ["Words that they cut differently are marked.", "切分不一致的词已标出。"],
  agreed: ["They all cut this text alike.", "各分词器的结果完全一致。"],
  firstCharacters: ["These are the first {n} characters.", "这里只显示前 {n} 个字符。"],
  wordCount: ["{n} word|{n} words", "{n} 个词"],
  jieba: ["Likeliest path", "最大概率路径"],
  fmm: ["Forward matching", "正向最大匹配"],
  bmm: ["Backward matching", "逆向最大匹配"],
  bimm: ["Both directions", "双向最大匹配"],
  neural: ["Trained model", "神经网络模型"],

  sampleSentences: [
    "How do I reset my password?\nI can't get into my account\n忘记密码了怎么办？\nHow do I reset my router?\nWhen will my parcel arrive?\n快递什么时候能到？",
    "如何重置密码？\n我登录不了账号\nI forgot my password\n如何重置路由器？\n快递什么时候能到？\n包裹还要几天送达？",
  ],
  sampleText: [
    "Deep-sea vents may be where life began. 科学家在深海热泉研究生命的起源，结合成分子的条件在这里一应俱全。Hot water rises from the vents, rich in hydrogen and minerals. Microbes live on these minerals, far from any sunlight. Tube worms and crabs feed on the microbes in turn. Similar vents may lie under the ice of other moons.",
    "科学家在深海热泉研究生命的起源。热泉喷出的海水富含氢气和矿物质，原子结合成分子的条件在这里一应俱全。微生物依靠矿物质生存，完全不需要阳光。管虫和螃蟹又以微生物为食，组成了独特的深海生态系统。已经探明的和尚未探明的热泉遍布各大洋。",
  ],
};
