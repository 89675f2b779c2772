// The wording of Collections.

export default {
  recordCount: ["{n} record|{n} records", "{n} 条记录"],
  dimensions: ["{n} dimension|{n} dimensions", "{n} 维"],
  ownVectors: ["own vectors", "自带向量"],
  recordsTab: ["Records", "记录"],
  sourcesTab: ["Sources", "来源"],
  mapTab: ["Map", "地图"],
  toUpload: ["Upload", "上传"],
  noRecords: ["This collection is empty", "此集合还没有记录"],
  previous: ["Previous", "上一页"],
  next: ["Next", "下一页"],
  delete: ["Delete", "删除"],
  deleteRecord: ["Delete the record {id}", "删除记录 {id}"],
  deleteCollection: ["Delete the collection {name}", "删除集合 {name}"],
  forGood: ["This cannot be undone.", "此操作无法撤销。"],
  recordsGo: ["Its {n} record goes with it.|Its {n} records go with it.", "其中的 {n} 条记录将一并删除。"],
};
