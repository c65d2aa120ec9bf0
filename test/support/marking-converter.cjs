const { defaultPayloadConverter } = require('@temporalio/common');

/** A payload converter whose payloads no other converter can read. */
exports.payloadConverter = {
  toPayload: (value) => ({
    metadata: { encoding: new TextEncoder().encode('marked') },
    data: defaultPayloadConverter.toPayload({ value }).data,
  }),
  fromPayload: (payload) =>
    new TextDecoder().decode(payload.metadata.encoding) === 'marked'
      ? JSON.parse(new TextDecoder().decode(payload.data)).value
      : defaultPayloadConverter.fromPayload(payload),
};
