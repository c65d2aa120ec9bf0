/** Sends a signal encrypted with a key named "lost", which fails every workflow task from then on. */
export const poison = ({ client }, { id }) =>
  client.temporal.workflowService.signalWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id },
    signalName: 'refresh',
    input: {
      payloads: [
        {
          metadata: {
            encoding: Buffer.from('binary/steadyhand-encrypted-v1'),
            'encryption-key-id': Buffer.from('lost'),
          },
        },
      ],
    },
  });
