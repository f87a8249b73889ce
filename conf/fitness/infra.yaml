# The provider's and the consumers' own machines, one private server, and a public cloud.
nodes:
  phone: {offers: {trust: trusted}}
  practice: {offers: {trust: trusted}}
  lab: {offers: {trust: trusted}}
  insurer: {offers: {trust: trusted}}
  city: {offers: {trust: trusted}}
  private: {offers: {trust: trusted}}
  public1: {offers: {trust: untrusted}}
  public2: {offers: {trust: untrusted}}
  public3: {offers: {trust: untrusted}}
