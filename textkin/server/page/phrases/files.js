// The wording of adding files.

export default {
  dropFile: ["Drop a file here, or choose one", "将文件拖到这里，或点击选择"],
  dropFileHint: ["CSV, Excel, JSON Lines, text, Markdown…", "CSV、Excel、JSON Lines、纯文本、Markdown…"],
  into: ["Into the collection", "导入到集合"],
  fileName: ["Named after the file", "默认使用文件名"],
  newEncoder: ["Encoder, if it is new", "新集合的编码器"],
  addTo: ["Add to {name}", "添加到 {name}"],
  addToHint: [
    "This collection exists. If it has a file of this name, that file's records will be made to match this one.",
    "此集合已存在。如果其中已有同名文件，该文件的记录将与此文件保持一致。",
  ],
  add: ["Add", "添加"],
  indexed: [
    "{added} added, {replaced} replaced, {unchanged} unchanged, {removed} removed.",
    "新增 {added} 条，替换 {replaced} 条，未变 {unchanged} 条，删除 {removed} 条。",
  ],
  unknownRecords: [
    "Records in which the encoder knows nothing, and that only keywords will find: {n}.",
    "编码器无法理解其中 {n} 条，它们只能通过关键词找到。",
  ],
  skipped: ["Skipped: {n} ({kind}).", "跳过 {n} 项（{kind}）。"],

  uploading: ["Uploading…", "正在上传…"],
  working: ["Working…", "正在处理…"],
  progress: ["{done} of {total}", "{done} / {total}"],
  tooLarge: [
    "The file is over this server's limit of {n} MiB. Split it.",
    "文件超过了服务器 {n} MiB 的上限，请拆分后再上传。",
  ],
  oneFile: ["Drop one file at a time.", "请每次只拖入一个文件。"],
  nothingWritten: ["Nothing was written", "未写入任何内容"],
  replacesDoubt: [
    "{earlier} gave some of these ids other records. Replace it if this is its newer version; otherwise use another collection.",
    "{earlier} 中有相同的编号，但内容不同。如果这是它的新版本，可以替换；否则请换一个集合。",
  ],
  copyDoubt: [
    "This file has much of the content of {earlier}. Is it the newer version?",
    "此文件与 {earlier} 的内容大部分相同。这是它的新版本吗？",
  ],
  syncDoubt: [
    "This would remove {removed} of the file's {held} records. Check that it was not cut short.",
    "这将删除该文件 {held} 条记录中的 {removed} 条。请确认文件是完整的。",
  ],
  overwriteDoubt: [
    "Some of these ids have records that a program wrote or edited.",
    "部分编号的记录是由程序写入或修改的。",
  ],
  replaceIt: ["Replace it", "替换"],
  keepBoth: ["Keep both", "两者都保留"],
  removeThem: ["Remove them", "删除"],
  keepThem: ["Keep them", "保留"],
  overwrite: ["Overwrite them", "覆盖"],
  unclear: ["How should this file be read?", "应当如何读取此文件？"],
  automatic: ["automatic", "自动"],
  textColumn: ["Text column", "文本列"],
  firstColumn: ["First text column", "第一个文本列"],
  secondColumn: ["Second text column", "第二个文本列"],
  idColumn: ["Id column", "编号列"],
  labelColumn: ["Label column", "标签列"],
  encoding: ["Encoding", "字符编码"],
  format: ["Format", "格式"],
  sheet: ["Sheet", "工作表"],
};
